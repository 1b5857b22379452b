"""Testing that a compiled function means what the user's Python does.

It happens once for each new loss or metric, on a few rows of its data. Nothing here communicates,
so each worker of a cluster tests its own rows.

- `cases` chooses the rows, and plausible scores for them.
- `plain` runs the user's function as plain Python.
- `comparison` finds a case where the two results differ by more than rounding error.
- `array_code` recognises a function of whole arrays that is being called for one row at a time.
- `verifier` runs these tests on a decorated function, and `lightgbm_style` on one under `bj.jit`.
"""
