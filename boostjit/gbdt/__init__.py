"""The boosting algorithm. `loop.py` shows one round."""
