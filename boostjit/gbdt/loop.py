"""The boosting loop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from boostjit.forest.forest import Forest
from boostjit.gbdt.constants import ConstantOutputs
from boostjit.gbdt.gradients import GradientSource, OutputGradients
from boostjit.gbdt.monitor import TrainingMonitor
from boostjit.gbdt.scheduling import OutputScheduler, TreeBuilder
from boostjit.gbdt.scores import ScoreUpdater
from boostjit.objectives.bound import errors_in_round
from boostjit.sampling.features import FeatureSampler
from boostjit.tree.tree import Tree


@dataclass
class BoostingLoop:
    """Adds rounds of trees to a forest.

    A round has five stages: gradients, sampling, tree growth, leaf values and scores. Training and
    `refit` both run this loop, and differ only in the parts that they give it. Constant outputs
    are estimated again after the round's trees.
    """

    forest: Forest
    scores: ScoreUpdater
    gradient_source: GradientSource
    feature_sampler: FeatureSampler
    scheduler: OutputScheduler
    monitor: TrainingMonitor
    learning_rate: float
    own_learning_rates: Mapping[int, float] = field(default_factory=dict)  # by output
    step_factor: float = 1.0  # multiplies `learning_rate`, but not an output's own
    constants: ConstantOutputs | None = None  # None if all outputs get trees

    def boost(self) -> None:
        """Add one tree for each output."""
        iteration = self.forest.num_rounds
        previous_trees = self.forest.last_round()

        def add_tree(gradients: OutputGradients, builder: TreeBuilder) -> Tree:
            output = gradients.output
            previous = previous_trees[output] if previous_trees else None
            features = self.feature_sampler.draw(iteration, output)
            grown = builder.learner.grow(gradients, features)
            shared_rate = self.learning_rate * self.step_factor
            learning_rate = self.own_learning_rates.get(output, shared_rate)
            leaves = builder.leaf_estimator.estimate(grown, gradients, learning_rate, previous)
            self.scores.add(leaves.score_deltas, grown, output)
            return leaves.tree

        with errors_in_round(iteration + 1):
            # The row sample comes with the gradients, since GOSS draws it from them.
            gradients = self.gradient_source.compute(self.scores.train, iteration)
            self.monitor.check(gradients, self.scores.train, self.learning_rate)
            trees = self.scheduler.for_each_output(add_tree, gradients)
            if self.constants is not None:
                trees |= self.constants.update(self.scores)
        self.scores.finish_round()
        self.forest.trees += [trees[output] for output in range(len(trees))]
