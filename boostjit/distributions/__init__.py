"""Predictive distributions: what a model's raw scores say about each row's label.

- `distribution`: the public `Distribution`, whose inputs `arguments` validates.
- `pointwise`: its functions of a label or a level, extended beyond the support.
- `blocks`: applying formulas to many rows, block by block.
- `catalog`: which `Family` an objective has.
- `family`: the interface of the formulas for a block of rows.
- `continuous`, `discrete`, `quantiles`: the built-in objectives' families, in closed form.
- `special`: the special functions that those need, and their inverses.
- `numerical/`: the family of any other loss that declares its support.
"""
