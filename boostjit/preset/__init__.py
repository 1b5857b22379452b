"""`preset="accurate"`: choosing settings on held-out rows, and averaging several models."""
