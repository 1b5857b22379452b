"""The guarantee itself, by counting: a new score is equally likely to fall in each gap."""

from fractions import Fraction

import numpy as np
import pytest

from boostjit.conformal.calibration import Calibration, ranks_to_keep, rows_needed
from boostjit.conformal.scores import Predicted, ResidualScore

AT_ZERO = Predicted(np.zeros((1, 1)), lambda: None)


def interval(scores, coverage, num_censored=0):
    ranks = ranks_to_keep(len(scores))
    kept = np.sort(scores)[None, ranks - 1]
    calibration = Calibration(ResidualScore(), ranks, kept, (-np.inf, np.inf), False, num_censored)
    return calibration.intervals(AT_ZERO, coverage)[0]


@pytest.mark.parametrize("num_rows", [1, 2, 9, 10, 18, 19, 20, 49])
def test_leaving_out_each_row_in_turn_covers_exactly_the_next_possible_share(num_rows):
    scores = np.random.default_rng(num_rows).exponential(size=num_rows + 1) - 0.5
    for percent in (1, 30, 50, 80, 90, 95, 98):
        if num_rows < rows_needed(percent / 100):
            with pytest.raises(ValueError, match=f"at least {rows_needed(percent / 100)} held-out"):
                interval(scores[1:], percent / 100)
            continue
        ends = np.array([interval(np.delete(scores, k), percent / 100) for k in range(len(scores))])
        covered = ((ends[:, 0] <= scores) & (scores <= ends[:, 1])).sum()
        assert covered == np.ceil(Fraction(percent, 100) * len(scores))


@pytest.mark.parametrize(("coverage", "rows"), [(0.5, 1), (0.9, 9), (0.95, 19), (0.999, 999)])
def test_rows_needed(coverage, rows):
    assert rows_needed(coverage) == rows


def test_many_rows_are_stored_thinly_and_miss_within_a_percent_of_what_they_may():
    num_rows = 300_000
    assert len(ranks_to_keep(num_rows)) < 2000
    for coverage in (0.1, 0.5, 0.9, 0.99, 0.9999):
        low, high = interval(np.arange(num_rows, dtype=float), coverage)
        missed = 1 - round(high - low) / (num_rows + 1)
        assert 0.985 * (1 - coverage) <= missed <= 1 - coverage + 1e-12


def test_censored_rows_are_covered_whatever_their_true_scores_are():
    rng = np.random.default_rng(0)
    true = rng.normal(size=100)
    for num_censored in (1, 3, 40):
        is_censored = np.arange(100) < num_censored
        seen = np.where(is_censored, true - 10, true)
        for hidden in (true, np.where(is_censored, 99.0, true)):
            ends = np.array(
                [
                    interval(np.delete(seen, k), 0.8, np.delete(is_censored, k).sum())
                    for k in range(100)
                ]
            )
            assert ((ends[:, 0] <= hidden) & (hidden <= ends[:, 1])).sum() >= 80
