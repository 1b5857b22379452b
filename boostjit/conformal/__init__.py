"""Split conformal prediction: intervals with a finite-sample guarantee, for any regression loss.

A *conformal score* says where a label lies relative to its row's prediction, and rises with the
label. If a new row is exchangeable with n held-out rows, its score is equally likely to fall in
each of the n + 1 gaps around theirs. So an interval is the labels whose score lies between two of
the held-out scores, and its coverage is the share of the gaps between those two.
"""
