"""The methods of `Booster` that apply the model to rows."""

from __future__ import annotations

from typing import Any

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.boosting.model import Model
from boostjit.boosting.predict_options import PredictOptions, apply_keywords, with_num_columns
from boostjit.data.dataset import Dataset
from boostjit.data.table import Table, as_table
from boostjit.data.targets import check_init_score, initial_scores
from boostjit.forest import early_stop, embedding, predicting
from boostjit.forest.forest import Forest
from boostjit.forest.interactions import interactions
from boostjit.objectives.links import apply_inverse_link, to_user_layout
from boostjit.params import check_integer, prediction_threads
from boostjit.progress.report import Progress

MISSING_OFFSET = (
    "The model was trained with init_score, but none is given here, so predictions lack their "
    "offset. Pass predict(..., init_score=...)."
)


class PredictionMixin(Model):
    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        init_score: Any = None,
        num_threads: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Predict, or return raw scores, leaves, SHAP values or their interactions.

        Parameters
        ----------
        data : DataFrame, array-like or sparse matrix of shape (rows, features)
            The rows to predict. Named columns are matched by name.
        start_iteration : int, default=0
            The first round to use, counted from 0.
        num_iteration : int, default=None
            How many rounds to use; 0 or less means all. None stops at `best_iteration`, if there
            is one and `start_iteration` is 0.
        raw_score : bool, default=False
            Return the scores before the link.
        pred_leaf : bool, default=False
            Return each row's leaf in each tree.
        pred_contrib : bool, default=False
            Return SHAP values, which add up to the raw score. For `multi_quantile`, that is the
            score before a row's quantiles are sorted.
        data_has_header : bool, default=False
            Has no effect, since `data` is never a file.
        validate_features : bool, default=False
            Has no effect, since names are always checked.
        pred_interactions : bool, default=False
            Return SHAP interaction values: symmetric matrices whose rows add up to the SHAP values.
        init_score : array-like of shape (rows,) or (rows, outputs), default=None
            An offset for each row's raw score, as in training.
        num_threads : int, default=None
            The number of threads. None uses as many as training did.
        **kwargs : dict
            LightGBM's parameters for prediction: `pred_early_stop` with its `_freq` and `_margin`,
            `predict_disable_shape_check`, and other names of the arguments above, such as
            `n_jobs`. Parameters for training are ignored, and any other keyword is an error.

        Returns
        -------
        ndarray
            Predictions or raw scores have the shape (rows,) or (rows, outputs), and leaves
            (rows, trees). SHAP values have, for each output, a column per feature and then the base
            value. Those of sparse data are a CSR matrix, or a list of one for each output.
            Interaction values are always dense, of shape (rows, features + 1, features + 1), or
            with several outputs (rows, outputs, features + 1, features + 1).

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({}, bj.Dataset(X, y), 10)
        >>> model.predict(X).shape, model.predict(X, pred_contrib=True).shape
        ((244,), (244, 7))
        >>> model.predict(X, pred_interactions=True).shape
        (244, 7, 7)
        """
        forest = self._state.forest
        wants_more = pred_leaf or pred_contrib or pred_interactions or init_score is not None
        if not (wants_more or kwargs) and predicting.is_plain_row(forest, data):
            trees = forest.tree_range(*self._state.round_range(start_iteration, num_iteration))
            raw = predicting.raw_scores_of_plain_row(forest, trees, data)
            return to_user_layout(raw if raw_score else apply_inverse_link(forest.link, raw))

        options = PredictOptions(
            start_iteration, num_iteration, raw_score, pred_leaf, pred_contrib, num_threads
        )
        if kwargs:
            options = apply_keywords(options, kwargs, self.params)
        if bool(options.pred_leaf) + bool(options.pred_contrib) + bool(pred_interactions) > 1:
            raise InputError("Ask for only one of pred_leaf, pred_contrib and pred_interactions.")
        if isinstance(data, Dataset):
            raise InputTypeError("predict takes the table itself, not a Dataset.")
        return self._predict_table(as_table(data), options, pred_interactions, init_score)

    def _predict_table(
        self, table: Table, options: PredictOptions, pred_interactions: bool, init_score: Any
    ) -> Any:
        forest = self._state.forest
        rounds = self._state.round_range(options.start_iteration, options.num_iteration)
        trees = forest.tree_range(*rounds)
        if options.predict_disable_shape_check:
            table = with_num_columns(table, len(forest.schema.features))
        is_one_row = table.num_rows == 1
        num_threads = 1 if is_one_row else prediction_threads(self.params, options.num_threads)
        with Progress(self.params), ThreadPool(num_threads) as pool:
            if options.pred_leaf:
                return predicting.leaves(forest, trees, table, pool)
            base = _base_scores(forest, trees, init_score, table.num_rows)
            if options.pred_contrib:
                return predicting.contributions(forest, trees, table, base, pool)
            if pred_interactions:
                return interactions(forest, trees, table, base, pool)
            if options.pred_early_stop:
                stop = early_stop.MarginRule(
                    options.pred_early_stop_freq, options.pred_early_stop_margin
                )
                raw = early_stop.raw_scores(forest, trees, table, base, pool, stop)
            else:
                raw = predicting.raw_scores(forest, trees, table, base, pool)
        return to_user_layout(raw if options.raw_score else apply_inverse_link(forest.link, raw))

    def embed(self, data: Any, dimensions: int | None = None) -> Any:
        """Represent rows by the leaves that they end in.

        Parameters
        ----------
        data : DataFrame, array-like or sparse matrix of shape (rows, features)
            The rows to embed.
        dimensions : int, default=None
            The width of a random projection, the same in every call, whose dot products estimate
            the share of trees in which two rows have the same leaf. None doesn't project.

        Returns
        -------
        CSR matrix of shape (rows, leaves), or ndarray of shape (rows, dimensions)
            The matrix has a column for each leaf, and in each row a 1 for each tree.

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({"num_leaves": 4}, bj.Dataset(X, y), 10)
        >>> model.embed(X).shape, model.embed(X, dimensions=16).shape
        ((244, 40), (244, 16))
        """
        if dimensions is not None and check_integer(dimensions, "dimensions") < 1:
            raise InputError(f"dimensions must be at least 1, not {dimensions}.")
        forest = self._state.select_rounds()
        table = as_table(data)
        with ThreadPool(prediction_threads(self.params, None)) as pool:
            if dimensions is None:
                return embedding.sparse_embedding(forest, table, pool)
            return embedding.dense_embedding(forest, table, int(dimensions), pool)


def _base_scores(forest: Forest, trees: range, init_score: Any, num_rows: int) -> Array:
    """Return the raw scores before any tree: the offset, and the intercept if round 0 is used."""
    if init_score is None and forest.uses_offset:
        warn(MISSING_OFFSET)
    offset = check_init_score(init_score, num_rows)
    scores = initial_scores(offset, forest.num_outputs, num_rows, forest.support)
    scores += forest.intercept_of(trees)[:, None]
    return scores
