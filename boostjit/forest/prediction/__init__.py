"""Compiled prediction: raw scores, leaves and SHAP values."""
