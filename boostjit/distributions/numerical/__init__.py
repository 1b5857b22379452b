"""The distribution of any loss that is a negative log density, by numerical integration.

Each row's support is cut into *panels*, on each of which a polynomial through 16 points stands for
the density. Panels are halved until their polynomials are accurate. Every step works on the panels
of a whole block of rows at once, so it calls the loop that training compiled, and compiles no more.

- `density`: evaluating the loss at any labels.
- `polynomials`: a panel's points, and the matrices that integrate or sum over it.
- `panels`: evaluating panels, and halving them.
- `continuous`, `counts`: the coordinate that panels are cut in, and the first panels.
- `modes`: finding where a continuous density is concentrated.
- `tails`: the power laws beyond the first and the last panel.
- `integral`: probabilities, quantiles and expectations from the finished panels.
- `family`: the `Family` that puts these together.
"""
