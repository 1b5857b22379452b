"""The compiled side of prediction.

packed         all trees in flat arrays, and the decision at one node
traversal      raw scores and leaves, by following each row from the root to a leaf
replay         raw scores of many rows, by applying each split to a whole block of rows
contributions  SHAP values
"""
