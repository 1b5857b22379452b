"""The built-in objectives, written with the public decorators, so that they serve as examples.

Those that LightGBM has use its curvature, so that tuned learning rates carry over.
"""
