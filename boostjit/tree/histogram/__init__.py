"""Gradient histograms: quantizing, accumulating, pooling, and summing over workers."""
