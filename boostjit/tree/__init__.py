"""Growing a decision tree from gradients. Nothing here knows the objective.

Start at `learner.py`, the interface, and `grow.py`, the loop. The loop's phases are in
`histogram/`, `split/`, `frontier.py` and `partition.py`.
"""
