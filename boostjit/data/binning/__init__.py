"""Converting feature values to bins, in the layout that trees are grown on.

`binned.bin_table` runs the stages in this order:

1. `edges` chooses each feature's bin edges from a sample (`distributed`, for several workers).
2. `assign` finds the bin of every value, using the search in `lookup`.
3. `bundles` groups mutually exclusive features, so that they can share a column.
4. `storage` writes the columns, once by column and once by row.
"""
