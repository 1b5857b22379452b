"""The built-in objectives, written with the public decorators, so that they serve as examples.

Those that LightGBM also has use its hessians, so that tuned learning rates carry over.
`objectives.catalog` lists their aliases and default metrics, and validates labels and parameters.

Pickles refer to these functions by module and name, the private ones included.
"""
