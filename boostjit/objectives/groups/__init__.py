"""Losses and metrics that the user writes for one group's arrays, as one number.

- `rows` binds such a function to the groups of a set of rows.
- `function` adds its compiled form, which `boostjit.objectives.tracing` makes.
- `plain` runs it as ordinary Python, to verify the compiled code and to explain failures.
- `loss` gives its derivatives to training, and `start` prepares it for the first round.
- `jitter` keeps a loss like a correlation away from 0/0.
- `spec` is the engine's view of a `@bj.group_loss`.
"""
