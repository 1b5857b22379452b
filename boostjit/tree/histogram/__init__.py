"""Gradient histograms: quantizing, accumulating, caching and summing over workers."""
