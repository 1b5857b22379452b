"""The "encoder" object of boostjit's model format, which holds a `TargetEncoder`.

In the file, "signals" lists the `EncodingTarget`s and "tallies" the `CategoryStats`.
"""

from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.columns import MAX_EXACT_INTEGER
from boostjit.data.schema import Schema
from boostjit.encoding.encoder import (
    TARGET_KINDS,
    Batch,
    CategoryStats,
    EncodingTarget,
    TargetEncoder,
    split_sums,
)
from boostjit.formats.checks import as_array, read_array, read_field, require

# Training never exceeds these limits. They bound the columns that a prediction must compute.
_MAX_TARGETS = 64
_MAX_PAIRS = 64


def encoder_record(encoder: TargetEncoder) -> dict[str, Any]:
    """Return an encoder's JSON object."""
    return {
        "signals": [
            {"kind": target.kind, "number": target.number} for target in encoder.encoding_targets
        ],
        "overall": encoder.overall,
        "batches": [
            {"num_rows": batch.num_rows, "checksum": batch.checksum} for batch in encoder.batches
        ],
        "tallies": [
            {
                "features": stats.features,
                "smoothing": stats.smoothing,
                "keys": stats.keys,
                "sums": _sums_record(stats.sums),
            }
            for stats in encoder.stats
        ],
    }


def _sums_record(sums: Array) -> list[Array | None]:
    """Return the rows of `sums`, with None for weights that equal the counts, as most do."""
    counts, weights, totals = split_sums(sums)
    return [
        _as_integers_if_whole(counts),
        *(None if np.array_equal(row, counts) else _as_integers_if_whole(row) for row in weights),
        *map(_as_integers_if_whole, totals),
    ]


def _as_integers_if_whole(values: Array) -> Array:
    """Convert floats to integers if that is exact, since integers are shorter to write."""
    is_exact = (values % 1 == 0).all() and (np.abs(values) < MAX_EXACT_INTEGER).all()
    return values.astype(np.int64) if is_exact else values


def read_encoder(record: Any, schema: Schema) -> TargetEncoder:
    """Read and validate what `encoder_record` wrote, for a model with the features `schema`."""
    targets = _read_targets(record)
    num_sums = 1 + 2 * len(targets)
    overall = read_array(record, "overall", float)
    require(len(overall) == num_sums, "its encoder's 'overall' doesn't match its 'signals'")
    _check_sums(overall)

    batches = tuple(map(_read_batch, read_field(record, "batches", list)))
    all_stats = tuple(
        _read_stats(item, schema, len(targets)) for item in read_field(record, "tallies", list)
    )
    are_distinct = len({stats.features for stats in all_stats}) == len(all_stats)
    require(are_distinct, "its encoder lists a feature or a pair twice")
    num_pairs = sum(len(stats.features) == 2 for stats in all_stats)
    require(num_pairs <= _MAX_PAIRS, f"its encoder has over {_MAX_PAIRS} pairs of features")

    encoder = TargetEncoder(
        schema=schema,
        encoding_targets=targets,
        stats=all_stats,
        overall=overall,
        batches=batches,
    )
    # Only a model from LightGBM has `pandas_categories`, and such a model has no encoder.
    fits_schema = encoder.replaced and schema.pandas_categories == ()
    require(fits_schema, "its encoder doesn't fit its features")
    return encoder


def _read_targets(record: Any) -> tuple[EncodingTarget, ...]:
    """Read the encoding targets."""
    targets = tuple(
        EncodingTarget(kind=read_field(item, "kind", str), number=read_field(item, "number", int))
        for item in read_field(record, "signals", list)
    )
    are_known = all(kind in TARGET_KINDS and 0 <= number < 2**31 for kind, number in targets)
    require(targets and are_known, "its encoder's 'signals' are unknown")
    require(len(targets) <= _MAX_TARGETS, f"its encoder has over {_MAX_TARGETS} encoding targets")
    return targets


def _read_batch(record: Any) -> Batch:
    num_rows = read_field(record, "num_rows", int)
    require(num_rows > 0, "its encoder lists an empty batch")
    return Batch(num_rows=num_rows, checksum=read_field(record, "checksum", int))


def _read_stats(record: Any, schema: Schema, num_targets: int) -> CategoryStats:
    """Read the statistics of one feature or pair."""
    smoothing = float(read_field(record, "smoothing", int | float))
    require(0 < smoothing < np.inf, "its encoder has a smoothing that isn't a positive number")

    features = read_array(record, "features", int).tolist()
    is_single_or_pair = len(features) in (1, 2) and len(set(features)) == len(features)
    require(is_single_or_pair, "its encoder's statistics must each be of one feature or two")
    for feature in features:
        exists = 0 <= feature < len(schema.features)
        is_categorical = exists and schema.features[feature].categorical
        require(is_categorical, "its encoder has statistics of a feature that isn't categorical")

    keys = read_array(record, "keys", int)
    require((keys >= 0).all() and (np.diff(keys) > 0).all(), "its encoder's 'keys' don't ascend")
    sums = _read_sums(record, num_targets, len(keys))
    return CategoryStats(features=tuple(features), smoothing=smoothing, keys=keys, sums=sums)


def _read_sums(record: dict[str, Any], num_targets: int, num_keys: int) -> Array:
    """Read what `_sums_record` wrote."""
    lists = read_field(record, "sums", list)
    require(len(lists) == 1 + 2 * num_targets, "its encoder's 'sums' don't match its 'signals'")
    weight_lists = lists[1 : 1 + num_targets]
    total_lists = lists[1 + num_targets :]

    counts = as_array(lists[0], "sums", float)
    weights = [counts if row is None else as_array(row, "sums", float) for row in weight_lists]
    totals = [as_array(row, "sums", float) for row in total_lists]
    rows = [counts, *weights, *totals]
    require(set(map(len, rows)) == {num_keys}, "its encoder's 'sums' don't match its 'keys'")
    sums = np.array(rows)
    _check_sums(sums)
    return sums


def _check_sums(sums: Array) -> None:
    counts, weights, _ = split_sums(sums)
    are_valid = np.isfinite(sums).all() and (counts >= 0).all() and (weights >= 0).all()
    require(are_valid, "its encoder has a negative weight, or a sum that isn't finite")
