"""Sampling the rows and the features that a tree is grown on."""
