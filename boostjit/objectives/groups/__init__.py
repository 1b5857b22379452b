"""Losses and metrics that the user writes for one group's arrays, as one number.

- `function` binds such a function to a set of rows. `boostjit.objectives.tracing` compiles it.
- `plain` runs it as ordinary Python, to verify the compiled code and to explain failures.
- `loss` gives its derivatives to training, and `start` prepares it for the first round.
- `jitter` keeps a loss like a correlation away from 0/0.
- `spec` is the engine's view of a `@bj.group_loss`.
"""
