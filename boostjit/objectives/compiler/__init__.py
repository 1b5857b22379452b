"""Compiling a user's Python function into a loop over rows or groups.

- `callables` turns methods, callable objects and partial functions into plain functions.
- `snapshot` copies a function with everything that it refers to, and fingerprints the copy.
  `introspection` answers its questions about code and objects.
  `equivalents` replaces functions that Numba lacks.
  `generators` rewrites its generator expressions.
- `integers` is a compiler pass that gives integer arithmetic its meaning in Python.
- `loops` has the loops that call the copy, and `results` checks what the copy returns.
- `unrolling` compiles a row function that Numba can't, by running it on symbols.
  `numpy_formulas` has the formulas that it shares with the tracer of group functions.
- `rows` lets plain Python treat a row's scores as a tuple or as an array.
- `program` compiles the loops, and keeps the machine code while the fingerprint is the same.
  `lru` is the cache for that.
- `range_call` lets a kernel call a compiled loop.
- `errors` rewrites Numba's compile errors for the user.
- `dataset_view` is the Dataset that a LightGBM-style function gets under `bj.jit`.
"""
