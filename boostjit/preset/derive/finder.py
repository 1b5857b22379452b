"""Choosing a training set's derived columns.

A short run ranks the features. Formulas of the best ones are then offered to a second short run,
and those whose splits gain most are kept. Whether they are used at all is left to validation.
"""

from dataclasses import replace

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.folds import make_folds
from boostjit.data.schema import Schema, values_by_feature
from boostjit.encoding.derived import Arithmetic, DerivedColumn
from boostjit.encoding.encoder import read_features, with_derived
from boostjit.forest.describe import importance
from boostjit.forest.forest import Forest
from boostjit.gbdt.gradient_probe import GradientProbe
from boostjit.gbdt.outputs import own_params
from boostjit.gbdt.scores import predict_dataset
from boostjit.gbdt.trainer import Trainer
from boostjit.params import Settings, apply_output_params
from boostjit.preset.derive.formulas import propose_formulas
from boostjit.preset.derive.projections import fit_projections
from boostjit.tree.split.constraints import make_constraints

_MAX_ROWS = 12_000
_MAX_PROJECTION_ROWS = 50_000
_MAX_FEATURES = 100
_MAX_FORMULAS = 16
_RANKING_ROUNDS = 30
_SCREENING_ROUNDS = 60
_SCREENING_COST = 2  # of one of those rounds, in ordinary ones
_SHORT_RUN = {
    "learning_rate": 0.2,
    "num_leaves": 24,
    "feature_fraction": 0.3,
    "feature_fraction_bylevel": 1.0,
    "feature_fraction_bynode": 1.0,
    "max_bin": 63,
    "multi_strategy": "multi_output_tree",
    "output_params": (),
    "linear_tree": False,
}


def with_derived_columns(
    config: TrainConfig, dataset: Dataset, forest: Forest, pool: ThreadPool
) -> Forest:
    """Return a forest without trees, with derived columns for a set without zero-weight rows."""
    schema = forest.schema
    sample = _subsample(dataset, _MAX_ROWS, config.settings.seed)
    short = config.with_settings(**_SHORT_RUN)
    ranking = _train(
        short.with_settings(feature_fraction=1.0), sample, forest, _RANKING_ROUNDS, pool
    )
    by_gain = np.argsort(-importance(ranking, "gain"), kind="stable")
    features = by_gain[_may_be_sources(config, forest)[by_gain]][:_MAX_FEATURES].tolist()

    larger = _subsample(dataset, _MAX_PROJECTION_ROWS, config.settings.seed)
    value_of = read_features(schema, contents_of(larger).table)
    projections = []
    if not config.settings.interaction_constraints:  # a projection mixes all features
        scores = predict_dataset(forest, larger, pool)
        grad, _ = GradientProbe(config, larger, forest, pool).derivatives(scores)
        outputs = np.setdiff1d(range(len(grad)), config.objective.constant_outputs(len(grad)))
        projections = fit_projections(
            schema, features, value_of, grad, outputs, larger.get_weight()
        )

    formulas = propose_formulas(schema, features, value_of, projections)
    if config.settings.has_linear_leaves:  # a leaf would follow a ratio to any size
        formulas = [each for each in formulas if not _is_ratio(each)]
    if formulas:
        screened = _train(short, sample, _extend(forest, formulas), _SCREENING_ROUNDS, pool)
        gains = screened.gain_by_column()[-len(formulas) :]
        best = np.argsort(-gains, kind="stable")[:_MAX_FORMULAS]
        formulas = [formulas[index] for index in best if gains[index] > 0]
    return _extend(forest, [*formulas, *projections])


def equivalent_rounds(num_rows: int) -> float:
    """Return how many ordinary rounds on so many rows take about as long as finding columns."""
    return (_RANKING_ROUNDS + _SCREENING_COST * _SCREENING_ROUNDS) * min(1, _MAX_ROWS / num_rows)


def _is_ratio(column: DerivedColumn) -> bool:
    return isinstance(column, Arithmetic) and column.operator == "/"


def _extend(forest: Forest, columns: list[DerivedColumn]) -> Forest:
    return replace(forest, encoder=with_derived(forest.encoder, forest.schema, columns))


def _subsample(dataset: Dataset, max_rows: int, seed: int) -> Dataset:
    """Return about `max_rows` random rows or fewer, in whole groups."""
    groups = dataset.get_group()
    num_parts = round(dataset.num_data() / max_rows)
    num_parts = num_parts if groups is None else min(num_parts, len(groups))
    if num_parts < 2:
        return dataset
    return dataset.subset(make_folds(dataset, nfold=num_parts, seed=seed)[0].test)


def _train(
    config: TrainConfig, dataset: Dataset, forest: Forest, num_rounds: int, pool: ThreadPool
) -> Forest:
    trainer = Trainer(config, dataset, forest, pool)
    for _ in range(num_rounds):
        trainer.boost()
    return trainer.forest


def _may_be_sources(config: TrainConfig, forest: Forest) -> Array:
    """Tell for each feature whether no output's settings keep it out of derived columns."""
    settings = config.settings
    own = own_params(settings, config.objective, forest.num_outputs).values()
    all_settings = [settings, *(apply_output_params(settings, params) for params in own)]
    return np.all([_are_unconstrained(each, forest.schema) for each in all_settings], axis=0)


def _are_unconstrained(settings: Settings, schema: Schema) -> Array:
    """Tell for each feature whether it is neither monotone nor ruled out by `feature_contri`."""
    factors = values_by_feature(settings.feature_contri, schema.names, 1.0, "feature_contri")
    return np.asarray(
        (make_constraints(settings, schema).directions == 0) & (np.array(factors) > 0)
    )
