"""Bagging and gradient-based one-side sampling (GOSS)."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit._jit.intrinsics import float_to_bits
from boostjit._jit.random import random_bits, skip, spread_sample, stream_key, uniform
from boostjit._parallel import ThreadPool
from boostjit.data.targets import Targets
from boostjit.params import Settings

OUT_OF_BAG, IN_BAG, AMPLIFIED = 0, 1, 2

# GOSS finds its cut-off among this many rows: exactly on smaller data, and otherwise so that the
# share kept is off by about 0.2% of the rows.
_PROBES = 1 << 15
_TIE_BITS = (1 << 24) - 1


class RowSample(NamedTuple):
    """The rows that one round's trees are grown on."""

    marks: Array  # for each row: LEFT_OUT, KEPT or AMPLIFIED
    factor: float  # how many rows an amplified one stands for
    is_partial: bool


def all_rows(num_rows: int) -> RowSample:
    """Return the sample in which every row is in bag."""
    return RowSample(np.full(num_rows, IN_BAG, np.uint8), factor=1.0, is_partial=False)


class RowSampler:
    def __init__(self, settings: Settings, targets: Targets) -> None:
        assert targets.label is not None
        self._settings, num_rows = settings, len(targets.label)
        self._shares = _bagging_shares(settings, targets.label)
        self._all_rows = all_rows(num_rows)
        self._marks = np.empty(num_rows, np.uint8)

    @property
    def needs_gradients(self) -> bool:
        """Whether `draw` reads the gradients."""
        return self._settings.data_sample_strategy == "goss"

    def draw(
        self, iteration: int, grad: Array | None, hess: Array | None, pool: ThreadPool
    ) -> RowSample:
        """Return this round's bag. `hess` is None where the hessians say nothing about a row."""
        settings, marks = self._settings, self._marks
        if self.needs_gradients:
            assert grad is not None
            # Early gradients say little about a row, so the first trees see all rows.
            if iteration >= int(1 / settings.learning_rate):
                return self._draw_goss(iteration, grad, grad if hess is None else hess, pool)
        elif settings.bagging_fraction < 1 or settings.bags_by_class:
            draw = iteration // max(1, settings.bagging_freq)
            key = stream_key("bagging", settings.seed, settings.bagging_seed, draw)
            shares = self._shares
            pool.map_rows(
                lambda start, stop, offset: _bag(skip(key, offset), shares, marks, start, stop),
                len(marks),
            )
            return RowSample(marks, 1.0, True)
        return self._all_rows

    def _draw_goss(self, iteration: int, grad: Array, hess: Array, pool: ThreadPool) -> RowSample:
        settings, marks, comm = self._settings, self._marks, pool.comm
        probe_key, tie_key, key = (
            stream_key(purpose, settings.seed, settings.bagging_seed, iteration)
            for purpose in ("goss probes", "goss ties", "goss")
        )
        probes = comm.local_rows(spread_sample(probe_key, comm.total_rows(len(marks)), _PROBES))
        ranks = np.empty(len(probes), np.int64)

        def rank(start: int, stop: int, offset: int) -> None:
            part = slice(*probes.searchsorted((start, stop)))
            _rank_rows(grad, hess, skip(tie_key, offset), probes[part], ranks[part])

        pool.map_rows(rank, len(marks))
        ranks = np.concatenate(comm.allgather(ranks))
        below = len(ranks) - max(1, round(settings.top_rate * len(ranks)))
        cutoff = int(np.partition(ranks, below)[below])
        factor = max(1.0, (1 - settings.top_rate) / settings.other_rate)

        def mark(start: int, stop: int, offset: int) -> None:
            ties, draws = skip(tie_key, offset), skip(key, offset)
            _goss(grad, hess, ties, cutoff, draws, 1 / factor, marks, start, np.zeros(stop - start))

        pool.map_rows(mark, len(marks))
        return RowSample(marks, factor, True)


def _bagging_shares(settings: Settings, label: Array) -> Array:
    """Return the chance of being kept: one for all rows, or one for each."""
    if not settings.bags_by_class:
        return np.array([settings.bagging_fraction])
    if label.ndim > 1 or not np.isin(label, (-1, 0, 1)).all():
        raise ValueError(
            "pos_bagging_fraction and neg_bagging_fraction need labels of 0 and 1. Use "
            "bagging_fraction instead."
        )
    return np.where(label > 0, settings.pos_bagging_fraction, settings.neg_bagging_fraction)


@kernel
def _bag(key: int, shares: Array, marks: Array, start: int, stop: int) -> None:
    for row in range(u64(start), u64(stop)):
        share = shares[row] if len(shares) > 1 else shares[0]
        marks[row] = IN_BAG if uniform(key, row) < share else OUT_OF_BAG


@inline
def _rank(size: float, tie_key: int, row: int) -> int:
    """Order rows by their `size`, Σ|g·h|. Its last bits are random, which breaks ties."""
    return (float_to_bits(size) & ~_TIE_BITS) | (random_bits(tie_key, row) & _TIE_BITS)


@kernel
def _rank_rows(grad: Array, hess: Array, tie_key: int, rows: Array, ranks: Array) -> None:
    for i in range(len(rows)):
        row, size = u64(rows[i]), 0.0
        for output in range(u64(len(grad))):
            size += abs(grad[output, row] * hess[output, row])
        ranks[i] = _rank(size, tie_key, row)


@kernel
def _goss(
    grad: Array,
    hess: Array,
    tie_key: int,
    cutoff: int,
    key: int,
    chance: float,
    marks: Array,
    start: int,
    sizes: Array,
) -> None:
    """Mark as many rows from `start` on as there are zeros in `sizes`."""
    first, count = u64(start), u64(len(sizes))
    for output in range(u64(len(grad))):
        for i in range(count):
            sizes[i] += abs(grad[output, first + i] * hess[output, first + i])
    for i in range(count):
        top = _rank(sizes[i], tie_key, first + i) >= cutoff
        marks[first + i] = IN_BAG * top + AMPLIFIED * (
            (uniform(key, first + i) < chance) & (not top)
        )
