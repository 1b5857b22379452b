"""Choosing the parts of the boosting loop that suit an objective and some settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.targets import Targets
from boostjit.forest.forest import Forest
from boostjit.gbdt.coarse_gradients import CoarseGradientSource
from boostjit.gbdt.columns import settings_for_columns
from boostjit.gbdt.compiled_rounds import CompiledRounds
from boostjit.gbdt.constants import ConstantOutputs
from boostjit.gbdt.dart import Dart
from boostjit.gbdt.distributions import adjust_for_distribution
from boostjit.gbdt.fused import FusedGradientSource
from boostjit.gbdt.gradients import BufferedGradientSource, GradientSource
from boostjit.gbdt.group_gradients import GroupGradientSource
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.gbdt.leaf_values import LeafEstimator
from boostjit.gbdt.linear_leaves import LinearLeafEstimator
from boostjit.gbdt.loop import BoostingLoop
from boostjit.gbdt.monitor import TrainingMonitor
from boostjit.gbdt.outputs import own_learning_rates, settings_by_output, step_factor
from boostjit.gbdt.random_forest import RandomForest
from boostjit.gbdt.scheduling import OutputScheduler, TreeBuilder, count_concurrent_trees
from boostjit.gbdt.scores import ScoreUpdater
from boostjit.gbdt.shared_trees import SharedTreeLoop, require_shared_settings, settings_for_splits
from boostjit.gbdt.sketch import GradientSketch
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.losses import RowLoss
from boostjit.objectives.one_vs_rest import one_vs_rest_for
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSampler
from boostjit.sampling.rows import RowSampler
from boostjit.tree.learner import TreeLearner
from boostjit.tree.params import TreeParams, make_tree_params
from boostjit.tree.split.constraints import Constraints, make_constraints


class Loops(NamedTuple):
    loop: BoostingLoop
    compiled: CompiledRounds | None  # a faster way to run its usual rounds, if there is one
    boost: Callable[[], None]  # runs its next round, with whatever the kind of boosting adds


@dataclass(frozen=True)
class LoopAssembler:
    """Makes loops that add to one forest and its scores."""

    forest: Forest
    scores: ScoreUpdater
    objective: BoundObjective
    targets: Targets
    binned: BinnedData
    pool: ThreadPool
    is_stage: bool  # whether this is a stage of the preset, which held-out rows tell when to stop

    def assemble(self, settings: Settings, monitor: TrainingMonitor | None) -> Loops:
        """Return a loop with these settings, which keeps `monitor` if one is given."""
        objective = self.objective
        policy = HessianPolicy(
            objective, settings.leaf_step, self.pool.comm, is_averaged=self.forest.is_averaged
        )
        has_constants = len(objective.tree_outputs) < objective.num_outputs
        parts = {
            "forest": self.forest,
            "scores": self.scores,
            "monitor": monitor or TrainingMonitor(objective, policy, self.pool.comm),
            "learning_rate": settings.learning_rate,
            "own_learning_rates": own_learning_rates(settings, objective),
            "step_factor": 1.0 if self.is_stage else step_factor(objective),
            "constants": ConstantOutputs(objective, self.pool) if has_constants else None,
        }
        if settings.multi_strategy == "multi_output_tree" and len(objective.tree_outputs) > 1:
            loop: BoostingLoop = self._loop_of_shared_trees(settings, policy, parts)
            compiled = None
        else:
            loop, compiled = self._loop_of_own_trees(settings, policy, parts)
        if settings.boosting == "dart":
            return Loops(loop, None, Dart(loop, settings, objective.tree_outputs, self.pool).boost)
        if settings.boosting == "rf":
            return Loops(loop, None, RandomForest(loop, compiled).boost)
        return Loops(loop, compiled, loop.boost)

    def _loop_of_own_trees(
        self, settings: Settings, policy: HessianPolicy, parts: dict[str, Any]
    ) -> tuple[BoostingLoop, CompiledRounds | None]:
        encoder = self.forest.encoder
        own_settings = {
            output: settings_for_columns(own, encoder)
            for output, own in settings_by_output(settings, self.objective).items()
        }
        settings = settings_for_columns(settings, encoder)
        scheduler, learner = self._make_scheduler(settings, own_settings, policy)
        source = self._make_gradient_source(settings, policy, learner)
        loop = BoostingLoop(
            gradient_source=source,
            feature_sampler=FeatureSampler(settings, self.binned.is_splittable, own_settings),
            scheduler=scheduler,
            **parts,
        )
        needs_python = self.pool.comm.size > 1 or loop.constants or learner.constraints.is_monotone
        if needs_python or not isinstance(source, FusedGradientSource):
            return loop, None
        return loop, CompiledRounds(loop, source, learner, policy, self.pool)

    def _loop_of_shared_trees(
        self, settings: Settings, policy: HessianPolicy, parts: dict[str, Any]
    ) -> SharedTreeLoop:
        require_shared_settings(settings)
        settings = settings_for_columns(settings, self.forest.encoder)
        objective = self.objective
        outputs = objective.tree_outputs
        learner = TreeLearner(self.binned, settings_for_splits(settings), self.pool)
        params = make_tree_params(settings, self.pool.comm.total_rows(self.targets.num_rows))
        constraints = make_constraints(settings, self.binned.schema)
        estimator = self._make_estimator(settings, policy, params, constraints, self.pool)
        builders = dict.fromkeys(outputs, TreeBuilder(learner, estimator))
        source = BufferedGradientSource(
            objective.loss,
            policy,
            RowSampler(settings, self.targets),
            self.pool,
            snapshot_scores=False,
            outputs=outputs,
        )
        return SharedTreeLoop(
            gradient_source=self._adjusted(source, settings),
            feature_sampler=FeatureSampler(settings, self.binned.is_splittable),
            scheduler=OutputScheduler(self.pool, builders),
            objective=objective,
            policy=policy,
            sketch=GradientSketch(objective.loss, outputs, policy, settings.seed, self.pool),
            learner=learner,
            params=params,
            constraints=constraints,
            pool=self.pool,
            finds_quantiles=self.pool.comm.size == 1 and settings.leaf_step == "auto",
            has_linear_leaves=settings.linear_tree,
            **parts,
        )

    def _make_scheduler(
        self, settings: Settings, own_settings: Mapping[int, Settings], policy: HessianPolicy
    ) -> tuple[OutputScheduler, TreeLearner]:
        """Return the scheduler, and the learner of the first output."""

        def make_builder(settings: Settings, pool: ThreadPool) -> TreeBuilder:
            learner = TreeLearner(self.binned, settings, pool)
            estimator = self._make_estimator(
                settings, policy, learner.params, learner.constraints, pool
            )
            return TreeBuilder(learner, estimator)

        outputs = self.objective.tree_outputs
        shared = make_builder(settings, self.pool)
        builders = {
            output: make_builder(own_settings[output], self.pool)
            if output in own_settings
            else shared
            for output in outputs
        }
        count = 0 if own_settings else count_concurrent_trees(self.binned, len(outputs), self.pool)
        single_threaded = [make_builder(settings, ThreadPool(1)) for _ in range(count)]
        learner = builders.get(0, shared).learner
        assert isinstance(learner, TreeLearner)
        return OutputScheduler(self.pool, builders, single_threaded), learner

    def _make_estimator(
        self,
        settings: Settings,
        policy: HessianPolicy,
        params: TreeParams,
        constraints: Constraints,
        pool: ThreadPool,
    ) -> LeafEstimator:
        if not settings.linear_tree:
            return LeafEstimator(self.objective.loss, policy, params, constraints, pool)
        features = self.scores.features
        return LinearLeafEstimator(
            self.objective, policy, params, constraints, pool, settings, features
        )

    def _make_gradient_source(
        self, settings: Settings, policy: HessianPolicy, learner: TreeLearner
    ) -> GradientSource:
        """Fuse the loss with quantization, unless some stage needs the float gradients."""
        loss = self.objective.loss
        row_sampler = RowSampler(settings, self.targets)
        if isinstance(loss, AutodiffGroupLoss):  # its steps need exact gradients
            return GroupGradientSource(loss, policy, row_sampler, self.pool)
        make_buffered = partial(
            BufferedGradientSource,
            loss,
            policy,
            row_sampler,
            self.pool,
            outputs=self.objective.tree_outputs,
        )
        is_coarse = settings.use_quantized_grad
        is_linear = settings.has_linear_leaves
        needs_floats = (
            row_sampler.needs_gradients or policy.always_searches or is_coarse or is_linear
        )
        if loss.num_outputs == 1 and isinstance(loss, RowLoss) and not needs_floats:
            min_leaf_hess = learner.params.min_leaf_hess
            return FusedGradientSource(
                loss, row_sampler, min_leaf_hess, self.pool, learner.throttle, make_buffered
            )
        buffered = make_buffered(make_one_vs_rest=one_vs_rest_for(self.objective))
        source = self._adjusted(buffered, settings)
        if is_coarse:
            return CoarseGradientSource(source, settings, self.pool)
        return source

    def _adjusted(self, source: GradientSource, settings: Settings) -> GradientSource:
        if self.is_stage:
            return source
        num_columns = len(self.forest.columns.features)
        return adjust_for_distribution(
            source, self.objective, settings, num_columns, self.pool.comm
        )
