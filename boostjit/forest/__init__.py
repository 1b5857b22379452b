"""The trained model. It holds data only: no training state, and none of the user's code."""
