"""Column sampling."""

import numpy as np

from boostjit._jit import Array
from boostjit._jit.random import stream_key, uniforms
from boostjit.data.binned import BinnedData
from boostjit.params import Settings


class FeatureSampler:
    def __init__(self, settings: Settings, data: BinnedData) -> None:
        self._settings = settings
        features = data.by_column.features
        self._useful = np.sort(features["index"][features["num_bins"] > 1])
        self._all = np.ones(len(features), np.bool_)

    def draw(self, iteration: int, output: int) -> Array:
        """Mark the features that one tree may split on. Constant ones don't count as a draw."""
        settings = self._settings
        if settings.feature_fraction == 1:
            return self._all
        key = stream_key(
            "features", settings.seed, settings.feature_fraction_seed, iteration, output
        )
        count = max(1, int(settings.feature_fraction * len(self._useful) + 0.5))
        allowed = np.zeros_like(self._all)
        allowed[self._useful[np.argsort(uniforms(key, len(self._useful)))[:count]]] = True
        return allowed
