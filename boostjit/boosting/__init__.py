"""The boosting loop, and the interface around it."""
