"""SciPy's special functions and distributions, in a form that can be compiled and differentiated.

Each is a plain Python function of arithmetic, NumPy's elementwise functions and
`autodiff.primitives`, and never branches on a value. It therefore works on numbers, dual numbers
and symbolic arrays alike. Both sides of an `np.where` are evaluated, so on plain arrays NumPy may
warn about the side that isn't used.

- `functions`: `scipy.special`.
- `family`: how the methods of a distribution follow from a few formulas.
- `continuous`, `discrete` and `multivariate`: the distributions of `scipy.stats`.
- `lookup`: which of them stands for one of SciPy's objects. SciPy itself is never imported.
"""
