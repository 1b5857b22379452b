"""A model's target encoding, as the native file holds it."""

from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.encoding.encoder import (
    TARGET_KINDS,
    Batch,
    CategoryStats,
    EncodingTarget,
    TargetEncoder,
    split_sums,
)
from boostjit.formats.checks import as_array, read_field, require

# Training makes no more. They multiply the columns that a prediction must compute.
_MAX_SIGNALS, _MAX_PAIRS = 64, 64


def describe_encoder(encoder: TargetEncoder) -> dict[str, Any]:
    return {
        "signals": [signal._asdict() for signal in encoder.encoding_targets],
        "overall": encoder.overall,
        "batches": [batch._asdict() for batch in encoder.batches],
        "tallies": [
            {
                "features": tally.features,
                "smoothing": tally.smoothing,
                "keys": tally.keys,
                "sums": _describe_sums(tally.sums),
            }
            for tally in encoder.stats
        ],
    }


def _describe_sums(sums: Array) -> list[Array | None]:
    """None stands for the counts again, which is what most weights are."""

    def shortest(values: Array) -> Array:
        is_whole = (values % 1 == 0).all() and (np.abs(values) < 2**53).all()
        return values.astype(np.int64) if is_whole else values

    counts, weights, totals = split_sums(sums)
    brief = (None if np.array_equal(each, counts) else shortest(each) for each in weights)
    return [shortest(counts), *brief, *map(shortest, totals)]


def read_encoder(record: Any, schema: Schema) -> TargetEncoder:
    encoding_targets = tuple(
        EncodingTarget(read_field(each, "kind", str), read_field(each, "number", int))
        for each in read_field(record, "signals", list)
    )
    are_known = all(
        kind in TARGET_KINDS and 0 <= number < 2**31 for kind, number in encoding_targets
    )
    require(
        0 < len(encoding_targets) <= _MAX_SIGNALS and are_known, "its encoder's signals are unknown"
    )
    overall = as_array(record.get("overall"), "overall", float)
    require(
        len(overall) == 1 + 2 * len(encoding_targets), "its encoder's sums don't match its signals"
    )
    _require_sound(overall)
    batches = tuple(
        Batch(read_field(each, "num_rows", int), read_field(each, "checksum", int))
        for each in read_field(record, "batches", list)
    )
    require(all(batch.num_rows > 0 for batch in batches), "its encoder lists an empty batch")
    stats = tuple(
        _read_tally(each, schema, len(overall)) for each in read_field(record, "tallies", list)
    )
    require(len({t.features for t in stats}) == len(stats), "its encoder repeats a tally")
    num_pairs = sum(len(tally.features) == 2 for tally in stats)
    require(num_pairs <= _MAX_PAIRS, f"its encoder has over {_MAX_PAIRS} pairs of features")
    encoder = TargetEncoder(schema, encoding_targets, stats, overall, batches)
    require(
        encoder.replaced and schema.pandas_categories == (), "its encoder doesn't fit its features"
    )
    return encoder


def _read_tally(record: Any, schema: Schema, num_sums: int) -> CategoryStats:
    smoothing = float(read_field(record, "smoothing", int | float))
    require(0 < smoothing < np.inf, "a tally's smoothing isn't a positive number")
    features = as_array(record.get("features"), "features", int).tolist()
    require(len(set(features)) == len(features) in (1, 2), "a tally needs one feature or two")
    for f in features:
        is_known = 0 <= f < len(schema.features) and schema.features[f].categorical
        require(is_known, "a tally names no categorical feature")
    keys = as_array(record.get("keys"), "keys", int)
    require((keys >= 0).all() and (np.diff(keys) > 0).all(), "a tally's keys don't ascend")
    lists = read_field(record, "sums", list)
    require(len(lists) == num_sums, "a tally's sums don't match its signals")
    sums = [as_array(lists[0], "sums", float)]
    for position, each in enumerate(lists[1:]):
        is_counts = each is None and position < num_sums // 2
        sums.append(sums[0] if is_counts else as_array(each, "sums", float))
    require({len(each) for each in sums} == {len(keys)}, "a tally's lists differ in length")
    return CategoryStats(tuple(features), smoothing, keys, _require_sound(np.array(sums)))


def _require_sound(sums: Array) -> Array:
    is_sound = np.isfinite(sums).all() and (sums[: len(sums) // 2 + 1] >= 0).all()
    require(is_sound, "its encoder has a negative weight, or a sum that isn't finite")
    return sums
