"""The decorators that make a function an objective."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from boostjit._errors import InputError
from boostjit.objectives.check import Report, check_loss
from boostjit.objectives.function import DecoratedFunction, function_spec, with_options
from boostjit.objectives.groups.spec import GroupLossSpec
from boostjit.objectives.links import JOINT_LINKS, PUBLIC_LINKS, to_user_layout
from boostjit.objectives.output_options import check_support, read_constant, read_init
from boostjit.objectives.spec import DecoratedSpec, GroupSpec, RowSpec

# What the function returns: a row's loss, a row's derivatives, a group's derivatives or its loss.
Kind = Literal["loss", "derivatives", "group", "group_loss"]


class Objective(DecoratedFunction):
    """What `@bj.loss`, `@bj.group_loss`, `@bj.objective` and `@bj.group_objective` return.

    It stays callable as the plain function.

    Attributes
    ----------
    name : str
        The function's name, which is also its name as a metric.
    function : callable
        The undecorated function.
    link : str, tuple of str or None
        The link, as declared.
    outputs : str, int, tuple of str or None
        The outputs, as declared.
    init : dict or None
        Where the search for the intercept starts, by output.
    constant : tuple
        The outputs that are learnt as one number for all rows.
    support : str or None
        The labels on which the loss is a negative log density, if it is one.

    Examples
    --------
    >>> bj.objectives.regression(3.0, 5.0)
    (2.0, 1.0)
    """

    init: Any = None
    constant: Any = ()
    support: str | None = None

    def __init__(
        self,
        function: Any,
        kind: Kind,
        link: Any,
        outputs: Any,
        loss: Any,
        *,
        init: Any = None,
        constant: Any = None,
        support: str | None = None,
    ) -> None:
        super().__init__(function, "raw")
        self._kind = kind
        self.link = link if isinstance(link, str | None) else tuple(link)
        self.outputs = tuple(outputs) if isinstance(outputs, list) else outputs
        self._loss = None if loss is None else _as_attached_loss(loss)
        _check_link(self.link, self.outputs)
        _check_outputs(self.outputs)
        self.init = read_init(init)
        self.constant = read_constant(constant)
        self.support = check_support(support)
        if self.init or self.constant or self.support:
            self._make_spec().check_options()

    def grad_hess(self, y: Any, raw: Any, **extra: Any) -> tuple[np.ndarray, np.ndarray]:
        """Compute the unweighted gradients and hessians, with the code that training uses.

        Parameters
        ----------
        y : array-like of shape (rows,) or (rows, labels)
            The labels. A single value is used for all rows.
        raw : array-like of shape (rows,) or (rows, outputs)
            The raw scores. A single value is used for all rows.
        **extra : dict, optional
            The columns that the function reads, and parameters to change. A group objective also
            takes the groups' sizes as `group`, and otherwise sees one group.

        Returns
        -------
        grad, hess : ndarray of shape (rows,) or (rows, outputs)
            The first and second derivatives of the loss with respect to each raw score.

        Examples
        --------
        >>> bj.objectives.binary.grad_hess([0, 1], [0.0, 0.0])
        (array([ 0.5, -0.5]), array([0.25, 0.25]))
        """
        spec, columns = self._apply_keywords(extra)
        targets, scores = spec.read_arrays(y, raw, columns)
        grad, hess = spec.make_loss(targets, len(scores)).derivatives_at(scores)
        return to_user_layout(grad), to_user_layout(hess)

    def check(self, y: Any = None, raw: Any = None, **extra: Any) -> Report:
        """Compare the derivatives with numerical ones, and report on hessians and overflow.

        Parameters
        ----------
        y : array-like of shape (rows,) or (rows, labels), default=None
            The labels to test with. None generates some that suit the link.
        raw : array-like of shape (rows,) or (rows, outputs), default=None
            The raw scores to test at. None draws some at random.
        **extra : dict, optional
            The columns that the function reads, and parameters to change.

        Returns
        -------
        Report
            It is true if nothing is wrong, and prints as a short list of findings.

        Examples
        --------
        >>> bool(bj.objectives.binary.check())
        True
        """
        spec, columns = self._apply_keywords(extra)
        return check_loss(spec, y, raw, columns)

    def plot(
        self, y: Any = None, raw: Any = None, ax: Any = None, *, output: int | str = 0, **extra: Any
    ) -> Any:
        """Plot the loss, the gradient and the hessian against the raw score.

        Parameters
        ----------
        y : float or array-like, default=None
            The labels, each of which gets a curve. None chooses some that suit the link.
        raw : array-like of shape (points,), default=None
            The raw scores to plot at. None chooses a range that suits the link.
        ax : Axes or sequence of three Axes, default=None
            Where to draw: three axes, or one for all curves. None makes a new figure.
        output : int or str, default=0
            The position or name of the output to vary. The others are held at their `init`, or
            else at a raw score of 0.
        **extra : dict, optional
            The values of the columns that the function reads, by default 1, and parameters to
            change.

        Returns
        -------
        array of three Axes, or Axes
            The axes that were drawn on.

        Examples
        --------
        >>> [ax.get_title() for ax in bj.objectives.focal.plot()]
        ['loss', 'gradient', 'hessian']
        """
        from boostjit.display.objective_plot import plot_objective

        spec, columns = self._apply_keywords(extra)
        return plot_objective(spec, y, raw, ax, output, columns)

    def _apply_keywords(self, keywords: dict[str, Any]) -> tuple[DecoratedSpec, dict[str, Any]]:
        """Return the spec with the keywords that are parameters, and the remaining keywords."""
        known = objective_spec(self).params
        params = {name: keywords[name] for name in keywords if name in known}
        columns = {name: keywords[name] for name in keywords if name not in known}
        return objective_spec(self.with_params(**params)), columns

    def _make_spec(self) -> DecoratedSpec:
        function = function_spec(self)
        if self._kind == "group_loss":
            return GroupLossSpec(self, function, self.link)
        loss = None
        if self._kind == "loss":
            loss = function
        elif self._loss is not None:
            # The attached loss takes the objective's value for each parameter that they share.
            loss = function_spec(self._loss)
            shared = {name: self._params[name] for name in loss.arguments if name in self._params}
            loss = loss._replace(params=loss.params | shared)
        spec_class = GroupSpec if self._kind == "group" else RowSpec
        return spec_class(self, function, loss, self.link, self.outputs)

    def _repr_html_(self) -> str:
        from boostjit.display.summaries import objective_html

        return objective_html(self._make_spec())


def objective_spec(objective: Objective) -> DecoratedSpec:
    """Return the engine's view of a decorated objective."""
    return objective._make_spec()  # noqa: SLF001 (a method would be public API)


def _as_attached_loss(loss: Any) -> DecoratedFunction:
    attached = DecoratedFunction(loss, "raw")
    return attached.with_params(**loss.params) if isinstance(loss, DecoratedFunction) else attached


def _check_link(link: Any, outputs: Any) -> None:
    if link is None:
        return
    for name in link if isinstance(link, tuple) else (link,):
        if name not in (*PUBLIC_LINKS, *JOINT_LINKS):
            raise InputError(f"Unknown link {name!r}. Use {', '.join(map(repr, PUBLIC_LINKS))}.")
        if name in JOINT_LINKS and (outputs is None or isinstance(link, tuple)):
            raise InputError(f"link={name!r} spans all outputs: give it alone, with outputs=...")


def _check_outputs(outputs: Any) -> None:
    is_count = isinstance(outputs, numbers.Integral) and int(outputs) >= 1
    is_names = isinstance(outputs, tuple) and outputs and all(isinstance(n, str) for n in outputs)
    if not (is_count or is_names or callable(outputs) or outputs in (None, "classes", "labels")):
        raise InputError(
            f"outputs must be 'classes', 'labels', a number or a tuple of names, not {outputs!r}."
        )


def loss(
    function: Callable[..., Any] | None = None,
    *,
    link: Any = None,
    outputs: Any = None,
    init: Any = None,
    constant: Any = None,
    support: str | None = None,
) -> Any:
    """Make an objective from one row's loss. Its exact derivatives are found and compiled.

    Parameters
    ----------
    function : callable, default=None
        `function(y, raw, ...)` returns the loss of one row, from its label and raw score. A further
        argument is a tunable parameter if it has a default, and otherwise a column of the Dataset's
        `extra`. None returns a decorator with the other options set.
    link : str or tuple of str, default=None
        How predictions follow from raw scores: "identity", "logit", "log", "softplus" or "tanh", a
        tuple with one of those for each output, or "softmax". None predicts the raw scores.
    outputs : {"classes", "labels"}, int or tuple of str, default=None
        Makes `raw` a tuple, with one score for each class, for each column of a 2-D label, for
        each of so many outputs, or for each named parameter of a distribution. None means one
        output.
    init : dict, default=None
        Where the search for the intercept starts, by output, on the scale of predictions.
    constant : tuple of str or int, default=None
        The outputs that are learnt as one number for all rows, without trees.
    support : {"real", "positive", "unit", "count"}, default=None
        Declares that the loss is a negative log density of labels in this set. The density may
        lack its normalising constant.

    Returns
    -------
    Objective
        The value for `params["objective"]`. It can also serve as a metric.

    Examples
    --------
    >>> @bj.loss
    ... def late(y, raw, k=10.0):
    ...     r = y - raw
    ...     return k * r * r if r > 0 else r * r
    >>> late.grad_hess([1.0, -1.0], [0.0, 0.0])
    (array([-20.,   2.]), array([20.,  2.]))
    """
    options = {"init": init, "constant": constant, "support": support}
    return with_options(function, lambda f: Objective(f, "loss", link, outputs, None, **options))


def objective(
    function: Callable[..., Any] | None = None,
    *,
    link: Any = None,
    outputs: Any = None,
    loss: Callable[..., Any] | None = None,
    init: Any = None,
    constant: Any = None,
    support: str | None = None,
) -> Any:
    """Make an objective from a function that returns one row's gradient and hessian.

    Parameters
    ----------
    function : callable, default=None
        `function(y, raw, ...)` returns `(grad, hess)`: two numbers, or two tuples if there are
        several outputs. A further argument is a tunable parameter if it has a default, and
        otherwise a column of the Dataset's `extra`. None returns a decorator with the other options
        set.
    link : str or tuple of str, default=None
        How predictions follow from raw scores: "identity", "logit", "log", "softplus" or "tanh", a
        tuple with one of those for each output, or "softmax". None predicts the raw scores.
    outputs : {"classes", "labels"}, int or tuple of str, default=None
        Makes `raw` a tuple, as in `bj.loss`. None means one output.
    loss : callable, default=None
        The loss of one row, as the default metric and for `check()`. It shares the parameters that
        have the same name.
    init : dict, default=None
        Where the search for the intercept starts, by output, on the scale of predictions.
    constant : tuple of str or int, default=None
        The outputs that are learnt as one number for all rows, without trees.
    support : {"real", "positive", "unit", "count"}, default=None
        Declares that the loss is a negative log density of labels in this set. The density may
        lack its normalising constant.

    Returns
    -------
    Objective
        The value for `params["objective"]`.

    Examples
    --------
    >>> @bj.objective(link="logit")
    ... def bce(y, raw):
    ...     p = bj.math.sigmoid(raw)
    ...     return p - y, p * (1 - p)
    >>> model = bj.train({"objective": bce}, bj.Dataset(*bj.datasets.load_breast_cancer()))
    """
    options = {"init": init, "constant": constant, "support": support}
    return with_options(
        function, lambda f: Objective(f, "derivatives", link, outputs, loss, **options)
    )


def group_loss(function: Callable[..., Any] | None = None, *, link: Any = None) -> Any:
    """Make an objective from one group's loss, written in NumPy style. It is differentiated too.

    The objective is the sum over the groups, and a Dataset without groups is one group. Multiplying
    the loss by a constant changes nothing.

    Parameters
    ----------
    function : callable, default=None
        `function(y, raw, ...)` takes the arrays of one group, and returns one number. Further
        arguments are parameters or columns of `extra`, as in `bj.loss`. One named `weight` gets the
        rows' weights; without it, a group counts by their mean. None returns a decorator with the
        other option set.
    link : {"identity", "logit", "log", "softplus", "tanh"}, default=None
        How predictions follow from raw scores. None predicts the raw scores.

    Returns
    -------
    Objective
        The value for `params["objective"]`. It can also serve as a metric: its mean over groups.

    Examples
    --------
    >>> @bj.group_loss
    ... def decorrelation(y, raw):
    ...     return -np.corrcoef(y, raw)[0, 1]
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({"objective": decorrelation}, bj.Dataset(X, y, group_id=X["day"]))
    >>> bool(np.corrcoef(y, model.predict(X))[0, 1] > 0.7)
    True
    """
    return with_options(function, lambda f: Objective(f, "group_loss", link, None, None))


def group_objective(
    function: Callable[..., Any] | None = None,
    *,
    link: Any = None,
    loss: Callable[..., Any] | None = None,
) -> Any:
    """Make an objective from a function that returns the derivatives of one group, such as a query.

    A Dataset without `group` is one group. Training starts at 0 and takes Newton steps.

    Parameters
    ----------
    function : callable, default=None
        `function(y, raw, ...)` takes the arrays of one group, and returns arrays of gradients and
        hessians. Further arguments are parameters or columns of `extra`, as in `bj.loss`. None
        returns a decorator with the other options set.
    link : {"identity", "logit", "log", "softplus", "tanh"}, default=None
        How predictions follow from raw scores. None predicts the raw scores.
    loss : callable, default=None
        The total loss of one group, as the default metric and for `check()`.

    Returns
    -------
    Objective
        The value for `params["objective"]`.

    Examples
    --------
    >>> @bj.group_objective
    ... def centred(y, raw):
    ...     residual = raw - y
    ...     return residual - residual.mean(), np.ones_like(raw)
    >>> centred.grad_hess([0.0, 2.0], [0.0, 0.0])
    (array([ 1., -1.]), array([1., 1.]))
    """
    return with_options(function, lambda f: Objective(f, "group", link, None, loss))
