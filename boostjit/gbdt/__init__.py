"""The boosting algorithm. Start at `loop.py`, which shows one round."""
