"""The compiled side of prediction.

packed         all trees in flat arrays, and the decision at one node
traversal      raw scores and leaves, by following each row from the root to a leaf
replay         raw scores of many rows, by applying each split to a whole block of rows
linear         raw scores of trees with linear leaves
contributions  SHAP values
interactions   SHAP interaction values
shap_path      the path from the root to a node, which those two keep
"""
