"""Compiling a row function that Numba can't, by running it once on symbols.

A row has a fixed number of labels and scores. So the function is run in Python with a `Term` for
each of them, in NumPy arrays of objects, and every operation on a term is recorded. Python and
NumPy themselves do the slicing, unpacking, joining and looping. What remains is a graph of
operations on single numbers, which is compiled with the rules of `autodiff` and allocates nothing.

Where the function branches on a term, it is run again for each answer. The compiled code computes
all the branches, and selects one result.

- `graph`: the recorded operations, and the rule of each.
- `paths`: running the function along each of its branches, and merging the results.
- `terms`, `arrays`: the numbers and arrays that the function gets.
- `functions`, `linalg`: our versions of the library functions that can't take arrays of objects.
- `library`: calling a library's function, or our version of it, on terms.
- `tracer`: copying the function so that it calls those versions, and recording its graph.
- `totals`: checking `.sum()` and `.mean()` of a single number.
- `codegen`: emitting the graph's LLVM instructions.
"""
