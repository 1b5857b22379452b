"""Another name for `boostjit.forest.predicting`."""

from boostjit.forest.predicting import (
    contributions,
    is_plain_row,
    leaves,
    raw_scores,
    raw_scores_of_plain_row,
)

__all__ = ["contributions", "is_plain_row", "leaves", "raw_scores", "raw_scores_of_plain_row"]
