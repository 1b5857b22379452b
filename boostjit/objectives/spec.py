"""The one interface through which the engine uses any kind of objective.

`RowSpec`, `GroupSpec` and `groups.spec.GroupLossSpec` stand for the decorators' results, and
`array_style.ArraySpec` for a LightGBM-style function. A new kind of objective is a new subclass
with its own `Loss`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

import numpy as np

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit.data.dataset import Dataset
from boostjit.data.extra import read_extra
from boostjit.data.targets import Targets, check_group, per_row
from boostjit.objectives.bound import BoundFunction
from boostjit.objectives.compiler import loops
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.links import Link, raw_score_for
from boostjit.objectives.losses import GroupLoss, Loss, RowLoss
from boostjit.objectives.output_options import constant_outputs, initial_predictions
from boostjit.objectives.right_limit import RightLimitFunction
from boostjit.objectives.verification.cases import Scale
from boostjit.params import MAX_OUTPUTS


class ValueFunction(Protocol):
    def values(self, raw: Array) -> Array:
        """Return the loss of each row or group, at scores of shape (outputs, rows)."""


class ObjectiveSpec(ABC):
    """An objective with its parameter values, not yet bound to data."""

    # Whether it computes derivatives for a group of rows at a time.
    works_on_groups: ClassVar[bool] = False
    # Whether it is called as in LightGBM, with the scores of a whole Dataset. Such a function may
    # be plain Python, so it is called from one thread, and it can't run on a cluster.
    is_lightgbm_style: ClassVar[bool] = False

    source: Any  # the user's object
    name: str
    params: dict[str, Any]
    extra_names: tuple[str, ...] = ()  # the columns of `extra` that it reads
    link: str | tuple[str, ...] | None = None  # as declared; None if it declares none
    outputs: Any = None  # as declared; see `bj.loss`
    has_loss: bool = False  # whether the loss itself is known, and not only its derivatives
    init: Any = None  # as declared; see `initial_scores`
    constant: Any = ()  # as declared; see `constant_outputs`
    support: str | None = None  # the labels on which the loss is a negative log density

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """The names of the outputs, if they have any."""
        return None

    def constant_outputs(self, num_outputs: int) -> tuple[int, ...]:
        """Return the positions of the outputs that are one number for all rows."""
        return constant_outputs(self.constant, self.output_names, num_outputs)

    def initial_scores(self, num_outputs: int) -> dict[int, float]:
        """Return, by position, the raw scores where the search for the intercept starts."""
        link = self.link_for(num_outputs)
        predictions = initial_predictions(self.init, self.output_names, link)
        return {output: raw_score_for(link[output], each) for output, each in predictions.items()}

    @property
    def has_output_per_class(self) -> bool:
        return bool(self.outputs == "classes")

    @abstractmethod
    def count_outputs(self, targets: Targets, num_class: int | None) -> int:
        """Return the number of outputs for these labels."""

    @abstractmethod
    def link_for(self, num_outputs: int) -> Link:
        """Return the link of each output."""

    @abstractmethod
    def make_loss(self, targets: Targets, num_outputs: int, dataset: Dataset | None = None) -> Loss:
        """Return the loss on these rows. `dataset` is where they come from, if anywhere."""

    def make_value_function(self, targets: Targets, num_outputs: int) -> ValueFunction | None:
        """Return the loss of each row or group as a function of the scores, if it is known."""
        return None


class DecoratedSpec(ObjectiveSpec):
    """An objective that one of the decorators made.

    `function` gives the derivatives, and `loss` the loss if it is known. If they are the same
    object, the derivatives come from automatic differentiation.
    """

    def __init__(
        self,
        source: Any,
        function: FunctionSpec,
        loss: FunctionSpec | None,
        link: Any,
        outputs: Any,
    ) -> None:
        self.source = source
        self.name = function.name
        self.params = function.params
        self.extra_names = function.extra_names
        self.link = link
        self.outputs = outputs
        self.init = source.init
        self.constant = source.constant
        self.support = source.support
        self.has_loss = loss is not None
        self.uses_autodiff = loss is function
        self._function = function
        self._loss = loss

    @property
    def resolved_outputs(self) -> Any:
        """`outputs`, evaluated if it is a function of the parameters."""
        return self.outputs(self.params) if callable(self.outputs) else self.outputs

    @property
    def output_names(self) -> tuple[str, ...] | None:
        outputs = self.resolved_outputs
        return outputs if isinstance(outputs, tuple) and outputs else None

    def with_column(self, name: str) -> "DecoratedSpec":
        """Return this `@bj.loss` with its parameter `name` read from `extra` instead."""
        params = {key: value for key, value in self.params.items() if key != name}
        function = self._function._replace(params=params)
        return type(self)(self.source, function, function, self.link, self.outputs)

    def check_options(self) -> None:
        """Validate `init`, `constant` and `support`, as far as that is possible without data."""
        if self.support and not self.has_loss:
            raise InputError(f"`{self.name}` has a support, so it needs its density: pass loss=.")
        outputs = self.resolved_outputs
        if isinstance(outputs, str):  # the labels decide how many there are
            return
        num_outputs = len(outputs) if isinstance(outputs, tuple) else int(outputs or 1)
        self.constant_outputs(num_outputs)
        self.initial_scores(num_outputs)

    def count_outputs(self, targets: Targets, num_class: int | None) -> int:
        label = targets.label
        outputs = self.resolved_outputs
        if outputs == "classes" and label.ndim == 1:
            count = num_class or max(2, int(min(label.max(), MAX_OUTPUTS)) + 1)
            if count < 2:
                raise InputError(f"`{self.name}` needs num_class of at least 2, not {count}.")
            require_classes(label, count)
        elif outputs in ("classes", "labels"):
            count = 1 if label.ndim == 1 else label.shape[1]
        else:
            count = len(outputs) if isinstance(outputs, tuple) else int(outputs or 1)
        if count > MAX_OUTPUTS:
            raise InputError(
                f"`{self.name}` would have over {MAX_OUTPUTS} outputs, which is the limit."
            )
        if num_class not in (None, 1, count):
            raise InputError(
                f"num_class is {num_class}, but `{self.name}` has {count} output(s). Remove "
                "num_class, or use an objective with one output per class."
            )
        return count

    def link_for(self, num_outputs: int) -> Link:
        if not isinstance(self.link, tuple):
            return (self.link or "identity",) * num_outputs
        if len(self.link) != num_outputs:
            raise InputError(
                f"`{self.name}` has {num_outputs} outputs, but {len(self.link)} links."
            )
        return self.link

    def read_arrays(self, y: Any, raw: Any, extra: dict[str, Any]) -> tuple[Targets, Array]:
        """Convert the arguments of `grad_hess` to targets, and to scores of shape (outputs, rows).

        A single value is repeated for all rows. A group objective's `extra` may hold "group".
        """
        y = np.atleast_1d(y)
        raw = np.atleast_1d(raw)
        if self.outputs is not None and raw.ndim == 1:
            raw = raw[None]
        num_rows = max(len(y), len(raw))

        def broadcast(values: Any) -> Any:
            values = np.atleast_1d(values)
            return np.repeat(values, num_rows, axis=0) if len(values) == 1 else values

        extra = dict(extra)
        group = check_group(extra.pop("group", None), num_rows) if self.works_on_groups else None
        for name in extra:
            if name not in self._function.arguments:
                raise InputTypeError(f"`{self.name}` has no argument {name!r}.")
        targets = Targets(
            per_row(broadcast(y), "label", num_rows, several=True),
            group=group,
            **read_extra({name: broadcast(extra[name]) for name in extra}, num_rows),
        )
        scores_by_row = per_row(broadcast(raw), "raw score", num_rows, several=True)
        scores = np.array(scores_by_row.T, order="C", ndmin=2)
        expected = len(scores) if self.has_output_per_class else self.count_outputs(targets, None)
        if len(scores) != expected:
            raise InputError(
                f"`{self.name}` has {expected} outputs, but `raw` has the shape {raw.shape}."
            )
        return targets, scores


class RowSpec(DecoratedSpec):
    """An objective of one row at a time, from `@bj.loss` or `@bj.objective`."""

    def make_loss(self, targets: Targets, num_outputs: int, dataset: Dataset | None = None) -> Loss:
        value_function = self.make_value_function(targets, num_outputs)
        derivative_function: BoundFunction
        if self.uses_autodiff and value_function is not None and not value_function.is_builtin:
            width = self._score_width(num_outputs)
            scale = Scale(self.link_for(num_outputs))
            derivative_function = RightLimitFunction(
                self._function, targets, width, scale, value_function
            )
        else:
            loop = loops.autodiff_loop if self.uses_autodiff else loops.grad_hess_loop
            derivative_function = self._bind(self._function, loop, targets, num_outputs)
        return RowLoss(
            self.name,
            targets,
            num_outputs,
            derivative_function,
            value_function,
            uses_autodiff=self.uses_autodiff,
        )

    def make_value_function(self, targets: Targets, num_outputs: int) -> BoundFunction | None:
        if self._loss is None:
            return None
        return self._bind(self._loss, loops.value_loop, targets, num_outputs)

    def _score_width(self, num_outputs: int) -> int:
        return 0 if self.outputs is None else num_outputs

    def _bind(
        self, function: FunctionSpec, loop: Any, targets: Targets, num_outputs: int
    ) -> BoundFunction:
        width = self._score_width(num_outputs)
        scale = Scale(self.link_for(num_outputs))
        # With autodiff, values use dual numbers too, so that the function is compiled only once.
        return BoundFunction(
            function, loop, targets, width, scale, differentiate=self.uses_autodiff
        )


class GroupSpec(DecoratedSpec):
    """An objective of one group at a time, from `@bj.group_objective`."""

    works_on_groups = True

    def make_loss(self, targets: Targets, num_outputs: int, dataset: Dataset | None = None) -> Loss:
        bounds = _group_bounds(targets)
        loop = loops.group_grad_hess_loop
        scale = Scale(self.link_for(1))
        derivatives = BoundFunction(self._function, loop, targets, 0, scale, group_bounds=bounds)
        values = self.make_value_function(targets, num_outputs)
        return GroupLoss(self.name, targets, derivatives, values, len(bounds) - 1)

    def make_value_function(self, targets: Targets, num_outputs: int) -> BoundFunction | None:
        if self._loss is None:
            return None
        bounds = _group_bounds(targets)
        loop = loops.group_value_loop
        scale = Scale(self.link_for(1))
        return BoundFunction(self._loss, loop, targets, 0, scale, group_bounds=bounds)


def _group_bounds(targets: Targets) -> Array:
    """Return each group's first row, and then the end. Without groups, all rows are one group."""
    if targets.label.ndim != 1:
        raise InputError("A group objective needs one label per row, not a 2-D label.")
    sizes = [targets.num_rows] if targets.group is None else targets.group
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def require_classes(label: Array, num_classes: int) -> None:
    """Refuse labels that aren't class numbers."""
    is_bad = (label < 0) | (label >= num_classes) | (label % 1 != 0)
    if is_bad.any():
        raise InputError(
            f"Labels must be whole numbers from 0 to {num_classes - 1}, one for each class, but "
            f"one is {label[is_bad.argmax()]:g}. Encode the classes that way, or set num_class."
        )
