"""Estimators for scikit-learn. They are also reached as `bj.BoostJITRegressor` and so on."""

from boostjit._optional import require

require("sklearn", "sklearn")

from boostjit.sklearn.classifier import BoostJITClassifier  # noqa: E402
from boostjit.sklearn.ranker import BoostJITRanker  # noqa: E402
from boostjit.sklearn.regressor import BoostJITRegressor  # noqa: E402

LGBMClassifier, LGBMRanker, LGBMRegressor = BoostJITClassifier, BoostJITRanker, BoostJITRegressor

__all__ = [
    "BoostJITClassifier",
    "BoostJITRanker",
    "BoostJITRegressor",
    "LGBMClassifier",
    "LGBMRanker",
    "LGBMRegressor",
]
