"""A `Calibration` as a JSON object of the model file, and its validation."""

import math
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.conformal.calibration import Calibration
from boostjit.conformal.scores import (
    DistributionScore,
    QuantileScore,
    ResidualScore,
    Score,
    normal_deviates,
)
from boostjit.forest.forest import Forest
from boostjit.formats.checks import as_array, read_array, read_field, require

_MAX_ROWS = 2**53  # so that ranks are exact as floats


def conformal_record(calibration: Calibration) -> dict[str, Any]:
    """Return the JSON object that `read_conformal` reads."""
    return {
        "score": _score_record(calibration.score),
        "rounds": calibration.num_rounds,
        "bounds": calibration.bounds,
        "starts_at_bound": calibration.starts_at_bound,
        "censored": calibration.num_censored,
        "ranks": calibration.ranks,
        "scores": calibration.sorted_scores,
    }


def _score_record(score: Score) -> dict[str, Any]:
    if isinstance(score, ResidualScore):
        return {
            "kind": "residual",
            "locations": score.locations,
            "scale": score.scale,
            "power": score.power,
        }
    if isinstance(score, QuantileScore):
        return {"kind": "quantiles", "levels": score.levels, "scale": score.overall_scale}
    return {"kind": "distribution", "discrete": score.is_discrete}


def read_conformal(record: Any, forest: Forest) -> Calibration:
    """Read and validate the conformal scores of a model with this forest."""
    score = _read_score(read_field(record, "score", dict), forest)
    ranks = read_array(record, "ranks", int)
    are_ascending = len(ranks) > 0 and ranks[0] == 1 and (ranks[1:] > ranks[:-1]).all()
    require(are_ascending and ranks[-1] < _MAX_ROWS, "its conformal ranks must ascend from 1")
    num_labels = len(score.locations) if isinstance(score, ResidualScore) else 1

    bounds = read_array(record, "bounds", float)
    require(len(bounds) == 2 and bounds[0] < bounds[1], "its labels' bounds are damaged")
    num_censored = read_field(record, "censored", int)
    require(0 <= num_censored <= ranks[-1], "its number of censored rows is impossible")
    num_rounds = read_field(record, "rounds", int | None)
    has_rounds = num_rounds is None or 0 <= num_rounds <= forest.num_rounds
    require(has_rounds, "it was conformalized with rounds that it lacks")
    return Calibration(
        score=score,
        ranks=ranks,
        sorted_scores=_read_sorted_scores(record, num_labels, len(ranks)),
        bounds=(float(bounds[0]), float(bounds[1])),
        starts_at_bound=read_field(record, "starts_at_bound", bool),
        num_censored=num_censored,
        num_rounds=num_rounds,
    )


def _read_sorted_scores(record: dict[str, Any], num_labels: int, num_ranks: int) -> Array:
    lists = [as_array(each, "scores", float) for each in read_field(record, "scores", list)]
    is_complete = len(lists) == num_labels and all(len(each) == num_ranks for each in lists)
    require(is_complete, "it needs a conformal score for each label and rank")
    scores = np.array(lists)
    require(np.isfinite(scores).all(), "a conformal score isn't finite")
    require((scores[:, 1:] >= scores[:, :-1]).all(), "its conformal scores aren't sorted")
    return scores


def _read_score(record: dict[str, Any], forest: Forest) -> Score:
    kind = read_field(record, "kind", str)
    if kind == "residual":
        return _read_residual_score(record, forest.num_outputs)
    if kind == "quantiles":
        return _read_quantile_score(record, forest.num_outputs)
    require(kind == "distribution", "its kind of conformal score is unknown")
    is_discrete = read_field(record, "discrete", bool)
    suits_support = forest.support is not None and is_discrete == (forest.support == "count")
    require(suits_support, "its conformal score doesn't suit its support")
    return DistributionScore(is_discrete)


def _read_residual_score(record: dict[str, Any], num_outputs: int) -> ResidualScore:
    locations = read_array(record, "locations", int).tolist()
    scale = int(read_field(record, "scale", int))
    are_outputs = all(0 <= output < num_outputs for output in (*locations, scale))
    require(are_outputs, "its conformal score reads an output that it lacks")
    require(0 < len(locations) == len(set(locations)), "each label needs an output of its own")
    power = float(read_field(record, "power", int | float))
    require(0 <= power <= 1, "its conformal score's power must be from 0 to 1")
    return ResidualScore(tuple(locations), scale, power)


def _read_quantile_score(record: dict[str, Any], num_outputs: int) -> QuantileScore:
    levels = read_array(record, "levels", float)
    require(len(levels) == num_outputs > 1, "it needs a quantile level for each output")
    require(((levels > 0) & (levels < 1)).all(), "its quantile levels must be between 0 and 1")
    require((np.diff(normal_deviates(levels)) > 0).all(), "its quantile levels must ascend")
    scale = float(read_field(record, "scale", int | float))
    require(0 < scale < math.inf, "its conformal score's scale must be above 0")
    return QuantileScore(tuple(levels.tolist()), scale)
