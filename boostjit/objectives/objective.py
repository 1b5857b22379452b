"""The decorators that make a function an objective."""

import numbers
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data import targets as per_row
from boostjit.data.targets import Targets
from boostjit.objectives.bound import BoundFunction
from boostjit.objectives.check import Report, check_loss
from boostjit.objectives.compiler import loops
from boostjit.objectives.function import DecoratedFunction, with_options
from boostjit.objectives.links import JOINT_LINKS, PUBLIC_LINKS, Link, by_row
from boostjit.objectives.losses import GroupLoss, Loss, RowLoss
from boostjit.params import MAX_OUTPUTS

Kind = Literal["loss", "derivatives", "group"]


class Objective(DecoratedFunction):
    """What `@bj.loss`, `@bj.objective` and `@bj.group_objective` return.

    It stays callable as the plain function.

    >>> bj.objectives.regression(3.0, 5.0)
    (2.0, 1.0)
    """

    def __init__(self, function: Any, kind: Kind, link: Any, outputs: Any, loss: Any) -> None:
        super().__init__(function, "raw")
        self._kind = kind
        self.link = link if isinstance(link, str | None) else tuple(link)
        self.outputs = tuple(outputs) if isinstance(outputs, list) else outputs
        self._loss = None if loss is None else DecoratedFunction(loss, "raw")
        if self._loss and isinstance(loss, DecoratedFunction):
            self._loss._params = loss.params
        _check_options(self.link, self.outputs)

    def grad_hess(self, y: Any, raw: Any, **extra: Any) -> tuple[Array, Array]:
        """Return the compiled, unweighted derivatives for arrays of labels and raw scores.

        Keywords give the columns that the function reads. A group objective takes `group=` sizes,
        and otherwise sees one group.

        >>> bj.objectives.binary.grad_hess([0, 1], [0.0, 0.0])
        (array([ 0.5, -0.5]), array([0.25, 0.25]))
        """
        changed = {name: extra.pop(name) for name in self._params if name in extra}
        targets, scores = self._sample(y, raw, extra)
        loss = self.with_params(**changed)._bind(targets, len(scores))
        grad, hess = np.empty_like(scores), np.empty_like(scores)
        loss.derivatives(scores, grad, hess, range(len(scores)), ThreadPool(1))
        return by_row(grad), by_row(hess)

    def check(self, y: Any = None, raw: Any = None, **extra: Any) -> Report:
        """Compare the derivatives with numerical ones, and report on curvature and overflow.

        Without arguments it tries labels and scores that suit the link. The result is true if
        nothing is wrong, and prints as a short report.

        >>> bool(bj.objectives.binary.check())
        True
        """
        return check_loss(self, y, raw, extra)

    def plot(
        self, y: Any = None, raw: Any = None, ax: Any = None, *, output: int = 0, **extra: Any
    ) -> Any:
        """Plot the loss, the gradient and the hessian against the raw score. Return the three axes.

        Each label in `y` gets a curve, through the scores in `raw`; both default to ones that suit
        the link. Other outputs are held at 0, and columns at 1 unless keywords give them. `ax` is
        three axes, or one for all curves.

        >>> [ax.get_title() for ax in bj.objectives.focal.plot()]
        ['loss', 'gradient', 'hessian']
        """
        from boostjit.display.objective_plot import plot_objective

        return plot_objective(self, y, raw, ax, output, extra)

    @property
    def _has_loss(self) -> bool:
        return self._kind == "loss" or self._loss is not None

    def _repr_html_(self) -> str:
        from boostjit.display.summaries import objective_html

        return objective_html(self)

    def _sample(self, y: Any, raw: Any, extra: dict[str, Any]) -> tuple[Targets, Array]:
        """Read arrays, or numbers that stand for all rows, as targets and scores."""
        y, raw = np.atleast_1d(y), np.atleast_1d(raw)
        if self.outputs is not None and raw.ndim == 1:
            raw = raw[None]
        count = max(len(y), len(raw))

        def spread(values: Any) -> Any:
            values = np.atleast_1d(values)
            return np.repeat(values, count, axis=0) if len(values) == 1 else values

        group = (
            per_row.check_group(extra.pop("group", None), count) if self._kind == "group" else None
        )
        for name in extra.keys() - self._arguments:
            raise TypeError(f"`{self.name}` has no argument {name!r}.")
        targets = Targets(
            per_row.per_row(spread(y), "label", count, several=True),
            group=group,
            extra=per_row.check_extra({name: spread(extra[name]) for name in extra}, count),
        )
        scores = np.array(
            per_row.per_row(spread(raw), "raw score", count, several=True).T, order="C", ndmin=2
        )
        wanted = len(scores) if self.outputs == "classes" else self._count_outputs(targets, None)
        if len(scores) != wanted:
            raise ValueError(
                f"`{self.name}` has {wanted} outputs, but `raw` has the shape {raw.shape}."
            )
        return targets, scores

    def _count_outputs(self, targets: Targets, num_class: int | None) -> int:
        assert targets.label is not None
        label, outputs = targets.label, self.outputs
        if callable(outputs):
            outputs = outputs(self._params)
        if outputs == "classes" and label.ndim == 1:
            count = num_class or max(2, int(min(label.max(), MAX_OUTPUTS)) + 1)
            if count < 2:
                raise ValueError(f"`{self.name}` needs num_class of at least 2, not {count}.")
            require_classes(label, count)
        elif outputs in ("classes", "labels"):
            count = 1 if label.ndim == 1 else label.shape[1]
        else:
            count = len(outputs) if isinstance(outputs, tuple) else int(outputs or 1)
        if count > MAX_OUTPUTS:
            raise ValueError(
                f"`{self.name}` would have over {MAX_OUTPUTS} outputs, which is the limit."
            )
        if num_class not in (None, 1, count):
            raise ValueError(
                f"num_class is {num_class}, but `{self.name}` has {count} output(s). Remove "
                "num_class, or use an objective with one output per class."
            )
        return count

    def _link_for(self, num_outputs: int) -> Link:
        if not isinstance(self.link, tuple):
            return (self.link or "identity",) * num_outputs
        if len(self.link) != num_outputs:
            raise ValueError(
                f"`{self.name}` has {num_outputs} outputs, but {len(self.link)} links."
            )
        return self.link

    def _bind(self, targets: Targets, num_outputs: int) -> Loss:
        if self._kind == "group":
            bounds = group_bounds(targets)
            slopes = BoundFunction(self, loops.group_derivative_loop, targets, 0, bounds=bounds)
            return GroupLoss(self.name, targets, slopes, len(bounds) - 1)
        automatic = self._kind == "loss"
        loop = loops.differentiating_loop if automatic else loops.derivative_loop
        width = 0 if self.outputs is None else num_outputs
        slopes = BoundFunction(self, loop, targets, width, differentiate=automatic)
        values = self._bind_values(targets, num_outputs)
        return RowLoss(self.name, targets, num_outputs, slopes, values, is_automatic=automatic)

    def _bind_values(self, targets: Targets, num_outputs: int) -> BoundFunction | None:
        """Return the loss itself, if it is known."""
        width = 0 if self.outputs is None else num_outputs
        if self._kind == "loss":  # on dual numbers again, so that the function isn't compiled twice
            return BoundFunction(self, loops.value_loop, targets, width, differentiate=True)
        if self._loss is None:
            return None
        shared = {
            name: self._params[name] for name in self._loss._arguments if name in self._params
        }
        source = DecoratedFunction(self._loss, "raw")
        source._params = self._loss._params | shared
        if self._kind == "group":
            return BoundFunction(
                source, loops.group_value_loop, targets, 0, bounds=group_bounds(targets)
            )
        return BoundFunction(source, loops.value_loop, targets, width)


def group_bounds(targets: Targets) -> Array:
    assert targets.label is not None
    if targets.label.ndim != 1:
        raise ValueError("A group objective needs one label per row, not a 2-D label.")
    sizes = [len(targets.label)] if targets.group is None else targets.group
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def require_classes(label: Array, count: int) -> None:
    bad = (label < 0) | (label >= count) | (label % 1 != 0)
    if bad.any():
        raise ValueError(
            f"Labels must be whole numbers from 0 to {count - 1}, one for each class, but one is "
            f"{label[bad.argmax()]:g}. Encode the classes that way, or set num_class."
        )


def _check_options(link: Any, outputs: Any) -> None:
    names = () if link is None else link if isinstance(link, tuple) else (link,)
    for name in names:
        if name not in (*PUBLIC_LINKS, *JOINT_LINKS):
            raise ValueError(f"Unknown link {name!r}. Use {', '.join(map(repr, PUBLIC_LINKS))}.")
        if name in JOINT_LINKS and (outputs is None or isinstance(link, tuple)):
            raise ValueError(f"link={name!r} spans all outputs: give it alone, with outputs=...")
    counted = isinstance(outputs, numbers.Integral) and int(outputs) >= 1
    named = isinstance(outputs, tuple) and outputs and all(isinstance(n, str) for n in outputs)
    if not (counted or named or callable(outputs) or outputs in (None, "classes", "labels")):
        raise ValueError(
            f"outputs must be 'classes', 'labels', a number or a tuple of names, not {outputs!r}."
        )


def loss(
    function: Callable[..., Any] | None = None, *, link: Any = None, outputs: Any = None
) -> Any:
    """Make an objective from one row's loss. Its derivatives are found exactly, and compiled.

    The function takes the label and the raw score. A further argument is a tunable parameter if
    it has a default, and otherwise a column of the Dataset's `extra`.

    Args:
        link: How predictions follow from raw scores: "identity", "logit", "log" or "softmax", or
            a tuple with one of the first three for each output.
        outputs: Makes `raw` a tuple: "classes" for one score per class, "labels" for one per
            column of a 2-D label, a number, or the names of a distribution's parameters.

    Example:
        >>> @bj.loss
        ... def late(y, raw, k=10.0):
        ...     r = y - raw
        ...     return k * r * r if r > 0 else r * r
        >>> late.grad_hess([1.0, -1.0], [0.0, 0.0])
        (array([-20.,   2.]), array([20.,  2.]))
    """
    return with_options(function, lambda f: Objective(f, "loss", link, outputs, None))


def objective(
    function: Callable[..., Any] | None = None,
    *,
    link: Any = None,
    outputs: Any = None,
    loss: Callable[..., Any] | None = None,
) -> Any:
    """Make an objective from a function that returns one row's gradient and hessian.

    The arguments are those of `bj.loss`. With several outputs, return two tuples. `loss` attaches
    the loss itself, as the default metric and for `check()`; parameters are shared by name.

    Example:
        >>> @bj.objective(link="logit")
        ... def bce(y, raw):
        ...     p = bj.math.sigmoid(raw)
        ...     return p - y, p * (1 - p)
        >>> model = bj.train({"objective": bce}, bj.Dataset(*bj.datasets.load_breast_cancer()))
    """
    return with_options(function, lambda f: Objective(f, "derivatives", link, outputs, loss))


def group_objective(
    function: Callable[..., Any] | None = None,
    *,
    link: Any = None,
    loss: Callable[..., Any] | None = None,
) -> Any:
    """Make an objective from a function of one group's arrays, such as a query's.

    It returns arrays of gradients and hessians. A Dataset without `group` is one group. Training
    starts at 0 and takes Newton's steps. `loss` returns a group's total loss, the default metric.

    Example:
        >>> @bj.group_objective
        ... def centred(y, raw):
        ...     residual = raw - y
        ...     return residual - residual.mean(), np.ones_like(raw)
        >>> centred.grad_hess([0.0, 2.0], [0.0, 0.0])
        (array([ 1., -1.]), array([1., 1.]))
    """
    return with_options(function, lambda f: Objective(f, "group", link, None, loss))
