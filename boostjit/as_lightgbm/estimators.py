"""The estimators, as subclasses with LightGBM's names and module path.

skforecast and MLflow recognize LightGBM by those, and skforecast would otherwise pass its
categorical features as plain numbers. So they stay such subclasses in any process that unpickles
them, whatever `lightgbm` is there.
"""

import sys
from abc import ABCMeta
from typing import Any

from boostjit import sklearn as own
from boostjit.as_lightgbm.install import is_installed
from boostjit.boosting.booster import Booster
from boostjit.boosting.train import train

_MODULE = "lightgbm.sklearn"


class _AcceptsOwnEstimators(ABCMeta):
    """Makes boostjit's own estimators count as instances, so that shap explains them too."""

    def __instancecheck__(cls, instance: Any) -> bool:
        if cls.__module__ == _MODULE:
            return isinstance(instance, getattr(own, cls.__name__))
        return super().__instancecheck__(instance)


class _Renamed(metaclass=_AcceptsOwnEstimators):
    """What an estimator needs to train and to be pickled under LightGBM's module path."""

    def _call_train(self, *args: Any, **keywords: Any) -> Booster:
        # MLflow's autologging replaces that module's `train`.
        function = sys.modules[_MODULE].train if is_installed() else train
        return function(*args, **keywords)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self).__module__ != _MODULE:  # a user's subclass
            return super().__reduce_ex__(protocol)
        return new_estimator, (type(self).__name__,), self.__getstate__()


class LGBMModel(_Renamed, own.LGBMModel):
    __doc__ = own.LGBMModel.__doc__
    __module__ = _MODULE


class LGBMRegressor(_Renamed, own.BoostJITRegressor):
    __doc__ = own.BoostJITRegressor.__doc__
    __module__ = _MODULE


class LGBMClassifier(_Renamed, own.BoostJITClassifier):
    __doc__ = own.BoostJITClassifier.__doc__
    __module__ = _MODULE


class LGBMRanker(_Renamed, own.BoostJITRanker):
    __doc__ = own.BoostJITRanker.__doc__
    __module__ = _MODULE


_CLASSES = {each.__name__: each for each in (LGBMModel, LGBMRegressor, LGBMClassifier, LGBMRanker)}
for _each in _CLASSES.values():
    LGBMModel.register(_each)  # for `issubclass`


def new_estimator(name: str) -> Any:
    """Return an empty estimator, for pickle to fill. Saved pickles refer to this by name."""
    return object.__new__(_CLASSES[name])
