"""Short runs, judged on held-out rows, that tell how good settings are and how long to train."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostjit.config import TrainConfig, parse_config
from boostjit.data.dataset import Dataset
from boostjit.data.folds import is_classification, make_folds
from boostjit.forest.forest import Forest
from boostjit.gbdt.evaluation import Evaluator
from boostjit.gbdt.refit import SlopeProbe
from boostjit.gbdt.trainer import Trainer
from boostjit.params import Settings
from boostjit.preset.averaging import Crew
from boostjit.progress.report import Progress

NUM_FOLDS = 5
_ROWS_TO_JUDGE = 4000  # more folds are used until this many rows are held out
_ROUNDS_PER_TASK = 5
_PATIENCE = 20
_MAX_ROUNDS = 400
_GAUSS_POINTS = (1 + np.polynomial.legendre.leggauss(2)[0]) / 2


class Outcome(NamedTuple):
    loss: float
    rounds: int


class HoldoutSearch:
    def __init__(self, config: TrainConfig, data: Dataset, init_forest: Forest) -> None:
        """All rows of `data` have a positive weight."""
        # The objective judges, since the caller's metric may be as coarse as an error rate.
        self._config = replace(parse_config({"objective": config.objective}), scores_own_loss=True)
        self._earlier, label, sizes = init_forest, data.get_label(), data.get_group()
        assert label is not None
        if sizes is not None and len(sizes) < NUM_FOLDS:
            raise ValueError(
                f"The preset holds out whole groups, and needs at least {NUM_FOLDS}, not "
                f"{len(sizes)}. Remove `preset`."
            )
        strata = label if is_classification(config, label) else None
        folds = make_folds(data, None, NUM_FOLDS, strata, True, config.settings.seed)
        used = math.ceil(_ROWS_TO_JUDGE * NUM_FOLDS / len(label))
        self._folds = [(data.subset(train), data.subset(test)) for train, test in folds[:used]]

    def run(self, settings: Settings) -> Outcome:
        """Train until the held-out loss stops falling, and return it at its lowest."""
        config, losses = replace(self._config, settings=settings), np.empty(0)
        with Progress() as progress, Crew(config, len(self._folds)) as crew:
            runs = []
            for (train, test), pool in zip(self._folds, crew.pools, strict=True):
                trainer = Trainer(config, train, self._earlier, pool)
                runs.append((trainer, _judge(trainer, test)))
            while True:
                progress.mention("Choosing the preset's settings")
                losses = np.append(losses, np.sum(crew.map(_advance, runs), axis=0))
                best = int(np.argmin(np.nan_to_num(losses, nan=np.inf)))
                if len(losses) >= min(best + _PATIENCE, _MAX_ROUNDS):
                    return Outcome(losses[best], best + 1)


def _advance(run: tuple[Trainer, Callable[[], float]]) -> list[float]:
    (trainer, judge), losses = run, []
    for _ in range(_ROUNDS_PER_TASK):
        trainer.boost()
        losses.append(judge())
    return losses


def _judge(trainer: Trainer, test: Dataset) -> Callable[[], float]:
    """Return a function to call after each round, which gives the loss up to a constant."""
    evaluator = Evaluator(trainer, {"test": test}, None, first_only=True)

    def score() -> float:
        result = evaluator.evaluate()[-1]  # of several cut-offs, the deepest is the steadiest
        return -result.metric_value if result.maximize else result.metric_value

    if evaluator.evaluate():
        return score

    # The objective has derivatives only, so add up its slope along the scores' path.
    probe, raw = (
        SlopeProbe(trainer.config, test, trainer.forest, trainer.pool),
        trainer.scores_of(test),
    )
    last, total = raw.copy(), 0.0

    def integrate() -> float:
        nonlocal total
        move = raw - last
        total += sum(probe.slope(last + share * move, move) for share in _GAUSS_POINTS) / 2
        last[:] = raw
        return total

    return integrate
