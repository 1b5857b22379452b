"""How good predictions are: the `@bj.metric` decorator and the built-in metrics."""
