"""Compiling a function of one group's arrays, written in NumPy style, with its derivatives.

The function is *traced*: run once on symbolic arrays, which record what is computed. The record is
turned into loops that need neither Python nor NumPy.

- `graph` is that record, and `primitives` builds its expressions.
- `array` has the traced array. `layout`, `elementwise`, `indexing`, `shapes`, `reductions`,
  `products`, `sorting`, `statistics` and `linear_algebra` implement NumPy's functions on it, each
  with those before it.
- `namespace` makes the function call those implementations. `tracer` runs it along each path
  through its `if` statements, which `recording` keeps track of.
- `schedule` orders the loops. `codegen` generates them and their derivatives, through `emitting`
  and with the sequential algorithms of `scans`.
- `program` keeps the machine code, and runs it on all groups.

To support another function, register an implementation with `array.implements`. If it is written
with the existing ones, its derivatives follow by themselves.
"""
