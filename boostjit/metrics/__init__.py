"""Evaluation metrics: the `@bj.metric` decorator, the built-ins, and their common interface."""
