"""Notebook output and the helpers that all plots share.

This package draws HTML summaries, live learning curves and the plot of an objective. It doesn't
import `boosting`; the plots that take a `Booster` are in `plotting`.
"""
