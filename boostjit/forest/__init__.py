"""The trained model, and what is computed from it: predictions, descriptions and embeddings.

A model holds data only: no training state, and none of the user's code.
"""
