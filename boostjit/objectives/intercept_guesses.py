"""First guesses of the intercept, from the labels alone."""

import math
from collections.abc import Callable

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.data.targets import Targets
from boostjit.objectives.exact_sums import exact_mean, exact_sums
from boostjit.objectives.links import Link, raw_score_for, raw_scores_for_grades


class InterceptGuesses:
    """Each guess has a raw score for each output, and is the same on all workers."""

    def __init__(
        self, targets: Targets, link: Link, comm: Communicator, *, has_output_per_class: bool
    ) -> None:
        self._targets = targets
        self._link = link
        self._comm = comm
        self._has_output_per_class = has_output_per_class

    def from_mean(self) -> Array:
        return self._predicting(self._finite_mean)

    def from_median(self) -> Array:
        return self._predicting(self._finite_median)

    def with_scales(self, guess: Array) -> list[Array]:
        """Return guesses for a distribution whose scale is the labels' standard deviation."""
        label = np.atleast_2d(self._targets.label.T)[0]
        centre = self._finite_mean(label)
        std = math.sqrt(self._finite_mean(np.square(label - centre)))
        if not 0 < std < math.inf:
            return []
        is_identity = np.equal(self._link, "identity")
        as_scale = np.array([raw_score_for(name, std) for name in self._link])
        as_scale[is_identity] = math.log(std)  # the loss may apply the exponential itself
        units = np.eye(len(guess), dtype=bool)[1:]
        guesses = [np.where(unit, as_scale, guess) for unit in units]
        # A mixture has several locations, which must start apart, and a scale for each.
        mixture = np.where(np.isin(self._link, ("log", "softplus")), as_scale, 0.0)
        mixture[is_identity] = centre + std * np.linspace(-0.5, 0.5, is_identity.sum())
        return [*guesses, mixture]

    def _finite_mean(self, label: Array) -> float:
        is_finite = np.isfinite(label)
        if all(self._comm.allgather(bool(is_finite.all()))):
            return self._mean(label)
        return self._mean(np.where(is_finite, label, 0.0)) / (self._mean(is_finite) or 1.0)

    def _finite_median(self, label: Array) -> float:
        finite = label[np.isfinite(label)]
        return self._comm.median(finite) if any(self._comm.allgather(len(finite))) else 0.0

    def _predicting(self, centre: Callable[[Array], float]) -> Array:
        """Return the raw scores that predict the class frequencies, or the labels' `centre`."""
        label = self._targets.label
        if self._has_output_per_class and label.ndim == 1:
            predictions = self._class_frequencies()
            if self._link[0] == "cumulative_logit":
                return raw_scores_for_grades(np.array(predictions))
        else:
            predictions = [centre(column) for column in np.atleast_2d(label.T)]
        if len(predictions) != len(self._link):
            # Quantiles are all locations. Of a distribution's parameters, the first often is one.
            location = predictions[0]
            predictions = [
                location if output == 0 or name == "sorted" else 0.0
                for output, name in enumerate(self._link)
            ]
        return np.array(list(map(raw_score_for, self._link, predictions)))

    def _class_frequencies(self) -> list[float]:
        label = self._targets.label
        weight = self._targets.weight
        num_classes = len(self._link)
        if weight is None:
            totals = self._comm.allreduce(np.bincount(label.astype(np.intp), minlength=num_classes))
        else:
            totals = np.array(
                [exact_sums(weight[label == k], self._comm)[0] for k in range(num_classes)]
            )
        return list(np.maximum(totals / totals.sum(), 1e-15).tolist())

    def _mean(self, values: Array) -> float:
        return exact_mean(values, self._targets.weight, self._comm)
