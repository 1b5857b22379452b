"""Columns that are computed from the user's features: target encoding and derived columns."""
