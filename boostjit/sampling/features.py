"""Column sampling: for a tree, then among those for a level, and among those for a node."""

from typing import NamedTuple

from boostjit._jit import Array, kernel
from boostjit._jit.random import random_bits, stream_key, uniform
from boostjit.params import Settings


class FeatureSample(NamedTuple):
    allowed: Array  # for each of the schema's features: whether this tree may split on it
    key: int  # for the draws within the tree
    level_share: float
    node_share: float


class FeatureSampler:
    def __init__(self, settings: Settings, is_splittable: Array) -> None:
        """Draw among the features that are splittable, since a constant one would waste a draw."""
        self._settings = settings
        shares = settings.feature_fraction_bylevel, settings.feature_fraction_bynode
        self._all = FeatureSample(is_splittable, 0, *shares)

    def draw(self, iteration: int, output: int) -> FeatureSample:
        settings, draw = self._settings, self._all
        if settings.feature_fraction == draw.level_share == draw.node_share == 1:
            return draw
        key = stream_key(
            "features", settings.seed, settings.feature_fraction_seed, iteration, output
        )
        draw = draw._replace(allowed=draw.allowed.copy(), key=key)
        thin_out(draw.allowed, settings.feature_fraction, key, 0)
        return draw


@kernel
def thin_out(allowed: Array, share: float, key: int, draw: int) -> None:
    """Keep a `share` of the allowed features, and at least one, in draw number `draw` of `key`."""
    left = 0
    for is_allowed in allowed:
        left += is_allowed
    wanted, stream = max(1, int(share * left + 0.5)), random_bits(key, draw)
    for feature in range(len(allowed)):
        if allowed[feature]:
            allowed[feature] = uniform(stream, feature) * left < wanted
            wanted -= allowed[feature]
            left -= 1
