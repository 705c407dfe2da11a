"""``Explainer``: the public interface that computes effects, without any widget."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, Unpack, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from effect_widgets import progress
from effect_widgets._typing import DecodedValues, Estimator, FloatArray, NativeTable
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import (
    DEFAULT_BIN_COUNT,
    DEFAULT_GRID_SIZE,
    GRID_SPACINGS,
    BinOptions,
    build_spaced_grid,
    resolve_grid,
)
from effect_widgets.data.tables.custom_row import CustomRow, resolve_row
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.data.tables.table_options import TableOptions
from effect_widgets.effects import arguments, size_limits
from effect_widgets.effects.arguments import BinsLike, FeatureNames, GridLike, RowEdits, RowLike
from effect_widgets.effects.context import EffectContext, EffectFunction
from effect_widgets.effects.curves import ale, ice, m_plot, pairs, ratios
from effect_widgets.effects.curves.ice import FeatureSweep
from effect_widgets.effects.curves.slopes import compute_ice_slopes, compute_profile_slopes
from effect_widgets.effects.diagnostics import diagnosis
from effect_widgets.effects.diagnostics.detector import DetectorInput
from effect_widgets.effects.estimates.changes import ChangeLike, resolve_changes
from effect_widgets.effects.estimates.estimate_table import EstimateOptions, estimate_effects
from effect_widgets.effects.intervals import model_bands
from effect_widgets.effects.intervals.bootstrap import DEFAULT_REFIT_COUNT
from effect_widgets.effects.local import crossings, single_row
from effect_widgets.effects.model_handle import ModelHandle
from effect_widgets.effects.plausibility import plausibility_model, verdict
from effect_widgets.effects.rankings import importance, interactions, monotonicity
from effect_widgets.effects.rankings.comparison import distances
from effect_widgets.effects.scope import ExplainerScope, ScopeChanges
from effect_widgets.effects.subgroups import disagreement, regions, segments
from effect_widgets.effects.subgroups.color_groups import find_color_groups
from effect_widgets.effects.subgroups.contrast import compute_contrast
from effect_widgets.effects.subgroups.groups import encode_named_groups
from effect_widgets.effects.subgroups.regions import RowPartition
from effect_widgets.models.declarations import build_model_declarations
from effect_widgets.prediction.engines.factory import EngineChoice
from effect_widgets.prediction.predictor import ModelOptions
from effect_widgets.results import Curve, Curves, Plausibility, Profile, Region, Summary, Surface, Verdict, long_format
from effect_widgets.validation import is_integer, validate_choice


class Explainer:
    """The effects of a table's features on a model's predictions.

    An explainer keeps a private copy of the data, uses every row, and detects when the model is refitted in place.
    It can be copied, pickled and sent to a worker process, without its cached predictions.

    Parameters
    ----------
    model : estimator, booster, network, callable, or a list of them
        A fitted estimator or Pipeline, a native booster, a statsmodels result, a PyTorch module, a Keras model, or a
        function of a table like X. It must predict each row independently. A list of models, such as those fitted to
        folds, is explained by its mean prediction, with a band from the lowest to the highest model.
    X : DataFrame, ndarray or sparse matrix of shape (n_rows, n_columns)
        The input of the model, or of ``transform`` if that is given. It may be a pandas or polars DataFrame, or a
        pyarrow Table.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
        Observed outcomes. They name the output, enable ``observed``, and are checked against the predictions.
    output : hashable, optional
        A class label or output name. By default, the positive class (of the first target), the quantile nearest the
        median, or else the first output.
    response : "auto", "link" or callable
        The output scale. ``"auto"`` is the prediction or probability, and ``"link"`` is the log-odds or log. A function
        such as ``np.exp`` is applied to each prediction before averaging.
    transform : fitted transformer or callable, optional
        Converts a table like X to the model's input, so that the axes are in X's units.
    one_hot : "auto", dict or False
        Dummy columns are detected and varied as one categorical feature. A dict such as
        ``{"job": ["job_a", "job_b"]}`` adds groups.
    derived : "auto", dict or False
        A column that is an exact power, root or log of another is detected and recomputed from it. A dict such as
        ``{"ratio": lambda X: X.a / X.b}`` adds columns of X that are recomputed from others.
    exposure : hashable or array-like of shape (n_rows,), optional
        A column of X, which is then held at 1, or each row's exposure. Curves are rates per unit, averages are
        weighted by it, and y holds the counts. By default, it is read from a statsmodels fit of these rows.
    sample_weight : array-like of shape (n_rows,), optional
        Relative weights: multiplying them by a constant changes nothing.
    weights_are_counts : bool
        Whether each weight instead represents that many repeated rows, which narrows the bands.
    categorical : list, dict or False, optional
        Columns whose numbers are codes, or whose text should be varied although most of it is unique. A dict such as
        ``{"season": {1: "winter"}}`` also names the codes, or the dropped category ``"(other)"`` of some dummies.
        Numeric columns that the model treats as categorical are always categorical, unless this is False.
    missing_values : dict, optional
        The code, or list of codes, that means "missing" in each column, as in ``{"Income": -999}``. A code is the
        "missing" point, and is in no grid or bin. The model still receives it. Codes that the model declares are read.
    groups : hashable, array-like of shape (n_rows,) or False, optional
        A column or index level of X, or a label for each row. Rows with the same label are not independent, which every
        band allows for. By default, the clusters of a statsmodels fit, or contiguous blocks for a HAC fit or a sorted
        DatetimeIndex. False treats the rows as independent.
    feature_names : list, optional
        Names for the columns of an array.
    output_names : list, optional
        Names for the model's classes or outputs, in its order.
    engine : {"auto", "generic"}
        ``"generic"`` always calls the model. The engine affects the running time, not the results.
    n_jobs : int, optional
        The number of joblib workers for a model that has to be called, or of threads for trees and RBF kernels. By
        default, a model is called in this process, and those engines use every core.
    random_state : int
        The seed for sampling, plausibility and clustering.

    Examples
    --------
    >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
    >>> Explainer(lambda X: 2 * X[:, 0] + X[:, 1], X).pdp(0).values
    array([2., 4., 6.])
    """

    def __init__(
        self,
        model: Estimator,
        X: NativeTable,
        y: ArrayLike | None = None,
        *,
        output: Hashable = None,
        response: str | Callable[[FloatArray], ArrayLike] = "auto",
        transform: Estimator = None,
        one_hot: str | Mapping[Hashable, Iterable[Hashable]] | Literal[False] = "auto",
        derived: str | Mapping[Hashable, Callable[[NativeTable], ArrayLike]] | Literal[False] = "auto",
        exposure: Hashable | ArrayLike = None,
        sample_weight: ArrayLike | None = None,
        weights_are_counts: bool = False,
        categorical: FeatureNames | Mapping[Hashable, Mapping[Hashable, Hashable]] | Literal[False] = None,
        missing_values: Mapping[Hashable, Hashable | Iterable[Hashable]] | None = None,
        groups: Hashable | ArrayLike | Literal[False] = None,
        feature_names: Iterable[Hashable] | None = None,
        output_names: Iterable[Hashable] | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        model_options = ModelOptions(transform, response, output_names, engine, n_jobs)
        arguments.validate_model_options(model_options)
        table_options = TableOptions(
            sample_weight=sample_weight,
            weights_are_counts=weights_are_counts,
            exposure=exposure,
            categorical=categorical,
            one_hot=one_hot,
            derived=derived,
            feature_names=feature_names,
            random_state=random_state,
            missing_values=missing_values,
            groups=groups,
        )
        if isinstance(X, Table):
            table = X
        else:
            table = Table(X, y, table_options, build_model_declarations([(model, transform)]))
        self._scope = ExplainerScope(ModelHandle(model, table, model_options), Segment(table), table.n_rows, output)
        self._scope.validate_output()

    @property
    def scope(self) -> ExplainerScope:
        """The model, output and rows being explained, for code that displays results. Its fields may change."""
        return self._scope

    def replace_scope(self, **changes: Unpack[ScopeChanges]) -> Self:
        """Return an explainer with some fields of ``scope`` replaced. It shares this one's predictions.

        Parameters
        ----------
        **changes
            New values for fields of ``scope``. They are not validated.

        See Also
        --------
        for_output, sample, split : Validated changes of the scope.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(3)).replace_scope(n_rows=2).n_rows
        2
        """
        explainer = copy.copy(self)
        explainer._scope = replace(self._scope, **changes)
        return explainer

    @property
    def _table(self) -> Table:
        return self._scope.table

    def _add_model_bands[R: (Curve, Surface, list[Region])](
        self, compute_effect: EffectFunction[R]
    ) -> EffectFunction[R]:
        """Wrap ``compute_effect`` so that its band comes from any refits, list of models or covariance matrix."""
        return lambda context: model_bands.compute_with_bands(compute_effect, context, self._scope.refits)

    def _run_with_bands[R: (Curve, Surface)](self, compute_effect: EffectFunction[R]) -> R:
        return self._scope.run_effect(self._add_model_bands(compute_effect))

    @property
    def engine(self) -> EngineChoice:
        """The engine and the reason for it. The first access selects it, which may compile the numba tree kernel."""
        return self._scope.select_engine()

    @property
    def n_rows(self) -> int:
        """The number of rows that results are computed from."""
        return self._scope.n_rows

    @property
    def features(self) -> list[Hashable]:
        """The features that can be varied. A group of dummies is one feature, and a derived column is not one."""
        return [feature.name for feature in self._table.features]

    @property
    def fixed_columns(self) -> dict[Hashable, str]:
        """The columns that are passed to the model unchanged, each with the reason."""
        return self._table.fixed_columns

    @property
    def linked_columns(self) -> dict[Hashable, str]:
        """The dummies and derived columns, each with a description of its source."""
        return self._table.linked_columns

    @property
    def outputs(self) -> list[Hashable]:
        """The model's class labels or output names."""
        return [output.name for output in self._scope.outputs]

    @property
    def output(self) -> Hashable:
        """The output being explained."""
        return self._scope.output.name

    def for_output(self, output: Hashable) -> "Explainer":
        """Return an explainer of another class or output. It shares this one's predictions.

        Parameters
        ----------
        output : hashable
            One of ``outputs``.

        See Also
        --------
        sample : An explainer on fewer rows.

        Examples
        --------
        >>> Explainer(lambda X: X * [1, 10], np.eye(2)).for_output(1).pdp(1).values
        array([ 0., 10.])
        """
        explainer = self.replace_scope(output_name=output)
        explainer.scope.validate_output()
        return explainer

    def sample(self, n_rows: int) -> "Explainer":
        """Return an explainer on a seeded sample of the rows. It shares this one's grids and predictions.

        Parameters
        ----------
        n_rows : int
            The sample size. A smaller sample is a subset of every larger one.

        See Also
        --------
        for_output : An explainer of another output.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(5)).sample(2).ice(0).n_rows
        2
        """
        if not is_integer(n_rows) or n_rows < 1:
            raise ValueError(f"n_rows must be an integer of at least 1; got {n_rows!r}.")
        return self.replace_scope(n_rows=min(int(n_rows), self.n_rows))

    def split(self, by: Hashable | ArrayLike) -> dict[Hashable, "Explainer"]:
        """Return an explainer for each segment of the rows. They share this one's grids and predictions.

        Each computes its bins from its segment. A ``row`` argument remains a positional index in X.

        Parameters
        ----------
        by : hashable or array-like of shape (rows of X,)
            A feature, the name of an index level, or a label for each row. A numeric feature with over 24 values is
            split at its quartiles.

        Returns
        -------
        dict of Explainer
            Keyed by value or label, by a rule such as ``"age ≤ 30"``, or by ``"missing"``. The widget accepts it.

        See Also
        --------
        groups : Only the PDP of each group of rows.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 2, "sign": np.repeat([-1, 1], 20)})
        >>> parts = Explainer(lambda X: X.x * X.sign, X).split("sign")
        >>> {sign: part.pdp("x").values.tolist() for sign, part in parts.items()}
        {-1: [0.0, -1.0], 1: [0.0, 1.0]}
        """
        segments_by_key = segments.split_segment(self._scope.segment, self.n_rows, by)
        return {
            key: self.replace_scope(segment=segment, n_rows=segment.n_rows) for key, segment in segments_by_key.items()
        }

    def bootstrap(
        self,
        n: int = DEFAULT_REFIT_COUNT,
        *,
        groups: Hashable | ArrayLike | Literal[False] = None,
        fit: Callable[..., Estimator] | None = None,
        train: "Explainer | None" = None,
        n_jobs: int | None = None,
    ) -> "Explainer":
        """Refit the model on random halves of its training rows, and return an explainer whose bands cover refitting.

        The curves remain the original model's. Their bands are ± t times the standard deviation of the refits' curves.
        First, a fit to all the rows must reproduce the model, within its own seed-to-seed noise.

        Parameters
        ----------
        n : int
            The number of refits, from 2 to 1,000.
        groups : hashable, array-like of shape (n_rows,) or False, optional
            A column of X, or a label for each training row. Rows with the same label are drawn together. By default,
            the explainer's groups. False treats the rows as independent.
        fit : callable, optional
            For a model that cannot be cloned: ``fit(X, y)`` returns a new model. It also receives ``sample_weight`` and
            ``exposure`` as keywords, if the explainer has those as arrays and ``fit`` takes them.
        train : Explainer, optional
            An explainer of the same model on its training rows, if X holds other rows. Those are halved instead.
        n_jobs : int, optional
            The number of joblib workers for the fits. By default, this explainer's.

        Raises
        ------
        RefitError
            A ``ValueError``, if the fit cannot be repeated, does not reproduce the model, or fails on more than a tenth
            of the halves.

        References
        ----------
        Molnar and others (2023), Relating the partial dependence plot and permutation feature importance to the data
        generating process.

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression
        >>> data = datasets.make_correlated()
        >>> explainer = Explainer(LinearRegression().fit(data.X, data.y), data.X, data.y)
        >>> explainer.bootstrap().pdp("x1").band
        '95% bands cover refitting the model, from 20 halves of 500 rows'
        """
        if train is not None and (not isinstance(train, Explainer) or train.scope.model is not self._scope.model):
            raise ValueError("train must be an Explainer of the same model, as in Explainer(model, X_train, y_train).")
        refits = self._scope.prepare_refits(n, groups, fit, None if train is None else train.scope, n_jobs)
        refits.ensure_handle(self._table)
        return self.replace_scope(refits=refits)

    def refresh(self) -> None:
        """Clear all cached results, after a change in the model that the automatic detection would miss.

        See Also
        --------
        ExplainerWidget.refresh : The equivalent for a widget.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(2)).refresh()
        """
        self._scope.handle.clear_cache()

    def grid(self, feature: Hashable, size: int = DEFAULT_GRID_SIZE, *, spacing: str = "even") -> DecodedValues:
        """Return values of a feature, to pass as a grid.

        Parameters
        ----------
        feature : hashable
        size : int
            The maximum number of values. For a categorical feature, the grid is its categories.
        spacing : {"even", "quantile", "auto"}
            ``"auto"`` is even, except that a long-tailed feature gets more points where its data is dense.

        See Also
        --------
        ceteris_paribus : The other forms of the ``grid`` argument.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.arange(9.0).reshape(9, 1)).grid(0, 3)
        array([0., 4., 8.])
        """
        validate_choice("spacing", spacing, GRID_SPACINGS)
        resolved_feature = self._table.get_feature(feature)
        return resolved_feature.encoding.decode_values(build_spaced_grid(resolved_feature, size, spacing))

    def predictions(self) -> FloatArray:
        """Return the model's output for the unmodified rows, of shape (n_rows,).

        See Also
        --------
        m_plot : The mean prediction along a feature.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.predictions()
        array([0., 3., 4.])
        """
        return self._scope.run_effect(EffectContext.predict_rows)

    def position(self, label: Hashable) -> int:
        """Return the positional index of the row with this index label, to pass as ``row``.

        Parameters
        ----------
        label : hashable
            A label that exactly one row of X has.

        See Also
        --------
        notable_row : Select a row by its prediction.

        Examples
        --------
        >>> X = pd.DataFrame({"x": [1, 2, 3]}, index=[349, 12, 7])
        >>> Explainer(lambda X: X.x, X).position(12)
        1
        """
        return self._table.row_labels.get_row_index(label)

    def notable_row(self, which: str) -> int:
        """Return the positional index of the row with the highest or lowest prediction, or with the largest error.

        Parameters
        ----------
        which : {"highest", "lowest", "largest_error"}
            ``"largest_error"`` requires y. With an exposure, it uses the error of the count.

        See Also
        --------
        position : Select a row by its label.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(3), [1, 0, 5]).notable_row("largest_error")
        2
        """
        validate_choice("which", which, list(single_row.NOTABLE_ROW_LABELS))
        return self._scope.run_effect(lambda context: single_row.find_notable_row(context, which))

    def _run_on_row(
        self,
        compute_frame: Callable[[single_row.RowContext, list[Feature]], pd.DataFrame],
        row: RowLike,
        edits: RowEdits | None,
        features: FeatureNames,
    ) -> pd.DataFrame:
        resolved_row = resolve_row(self._table, row, edits)
        resolved_features = self._table.resolve_features(features)

        def compute_effect(context: EffectContext) -> pd.DataFrame:
            row_context = single_row.RowContext(context, resolved_row, self._scope.handle.get_plausibility_model)
            return compute_frame(row_context, resolved_features)

        return self._scope.run_effect(compute_effect)

    def sensitivity(
        self, row: RowLike, features: FeatureNames = None, *, edits: RowEdits | None = None
    ) -> pd.DataFrame:
        """Rank the features by the range of one row's prediction over their plausible values.

        Parameters
        ----------
        row, edits
            As for ``ceteris_paribus``.
        features : list, optional
            The features to include. By default, all.

        Returns
        -------
        DataFrame
            Indexed by feature, widest first. ``lowest`` and ``highest`` are the extreme predictions over the row's
            ``value`` and the plausible values of the default grid. They occur at ``lowest_at`` and ``highest_at``, and
            ``width`` is their difference.

        See Also
        --------
        crossings : The changes that would move the prediction across a threshold.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> Explainer(lambda X: X.x * X.sign, X).sensitivity(row=1)["width"].to_dict()
        {'x': 3.0, 'sign': 2.0}
        """
        return self._run_on_row(single_row.compute_sensitivity, row, edits, features)

    def crossings(
        self,
        row: RowLike,
        threshold: float | None = None,
        features: FeatureNames = None,
        *,
        edits: RowEdits | None = None,
    ) -> pd.DataFrame:
        """Find each feature's nearest value, if any, that alone moves a row's prediction across a threshold.

        Each crossing is verified with the model's ``predict``. Crossings describe the model, not causal effects.

        Parameters
        ----------
        row, edits
            As for ``ceteris_paribus``.
        threshold : float, optional
            The threshold, on the output's scale. By default, the one at which the model's own decision changes, such as
            a tuned threshold, or 0 for a decision score. If the model has none, 0.5.
        features : list, optional
            The features to vary, such as those that a person could change. By default, all.

        Returns
        -------
        DataFrame
            ``feature``, its ``value``, the ``new_value``, the ``prediction`` there, and whether it is ``plausible``.
            Sorted with plausible values first, then by the size of the change. It is empty if no single change within
            the data's range crosses the threshold, which ``attrs["note"]`` then states. If the model raises for a
            value, that feature is searched only at values in X, or else omitted, and the note says so.

        References
        ----------
        Wachter, Mittelstadt and Russell (2018), Counterfactual explanations without opening the black box.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(400), "flag": np.arange(400) % 2})
        >>> Explainer(lambda X: X.x + X.flag, X).crossings(row=100, threshold=250).values.tolist()
        [['x', 100, 251, 251.0, True]]
        """

        def find_crossings(row_context: single_row.RowContext, resolved_features: list[Feature]) -> pd.DataFrame:
            return crossings.find_crossings(row_context, threshold, resolved_features)

        return self._run_on_row(find_crossings, row, edits, features)

    def ceteris_paribus(
        self,
        feature: Hashable,
        row: RowLike,
        *,
        grid: GridLike = None,
        anchor: Hashable = None,
        slopes: bool = False,
        ratio: bool = False,
        edits: RowEdits | None = None,
    ) -> Profile:
        """Vary a feature in one row, keeping the row's other values.

        Parameters
        ----------
        feature : hashable
            A column name, or a column index for an array.
        row : int, mapping, Series or one-row DataFrame
            A positional index in X, a row of X such as ``X.loc[label]``, or a new row, matched by column name.
        grid : int, "quantile" or array-like, optional
            A number of evenly spaced values, 50 quantiles, or the values themselves. By default there are 50, evenly
            spaced unless the feature has a long tail.
        anchor : optional
            A value of the feature. The prediction there is subtracted.
        slopes : bool
            Whether to return the change per unit of the feature. ``anchor`` is then ignored.
        ratio : bool
            Whether to divide by the prediction at the anchor instead. A PDP is then the ratio of mean predictions.
        edits : dict, optional
            New values for some of the row's features.

        Returns
        -------
        Profile
            With ``values`` of shape (G,).

        References
        ----------
        Biecek and Burzykowski (2021), Explanatory Model Analysis, chapter 10.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.ceteris_paribus(0, row=1).values
        array([0., 3., 6.])
        """
        sweep = arguments.resolve_sweep(self._table, feature, grid, anchor, slopes, ratio)
        resolved_row = resolve_row(self._table, row, edits)
        profile = self._scope.run_effect(lambda context: ice.compute_ceteris_paribus(context, sweep, resolved_row))
        return compute_profile_slopes(profile) if slopes else profile

    def ice(
        self,
        feature: Hashable,
        *,
        grid: GridLike = None,
        anchor: Hashable = None,
        slopes: bool = False,
        ratio: bool = False,
        rows: ArrayLike | None = None,
    ) -> Curves:
        """Compute every row's Ceteris Paribus curve; with an anchor, centered ICE.

        Parameters
        ----------
        feature, grid, anchor, slopes, ratio
            As for ``ceteris_paribus``.
        rows : array-like, optional
            The rows to include, as positional indices in X or a boolean mask.

        Returns
        -------
        Curves
            With ``values`` of shape (n_rows, G), in X's row order.

        References
        ----------
        Goldstein, Kapelner, Bleich and Pitkin (2015), Peeking inside the black box.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.ice(0, anchor=1).values[1]
        array([-3.,  0.,  3.])
        """
        sweep = arguments.resolve_sweep(self._table, feature, grid, anchor, slopes, ratio)
        row_indices, shuffled_row_indices = arguments.resolve_ice_rows(self._scope, rows)
        curves = self._scope.run_effect(lambda context: ice.compute_ice(context.with_rows(row_indices), sweep))
        if slopes:
            curves = compute_ice_slopes(curves)
        return replace(curves, shuffled=shuffled_row_indices)

    @overload
    def pdp(
        self, feature: str | int, *, grid: GridLike = ..., anchor: Hashable = ..., slopes: bool = ..., ratio: bool = ...
    ) -> Curve: ...
    @overload
    def pdp(
        self,
        feature: Hashable,
        *,
        grid: GridLike | Sequence[GridLike] = ...,
        anchor: Hashable = ...,
        slopes: bool = ...,
        ratio: bool = ...,
    ) -> Curve | Surface: ...
    def pdp(
        self,
        feature: Hashable,
        *,
        grid: GridLike | Sequence[GridLike] = None,
        anchor: Hashable = None,
        slopes: bool = False,
        ratio: bool = False,
    ) -> Curve | Surface:
        """Compute the partial dependence: the weighted mean of the ICE curves.

        Parameters
        ----------
        feature : hashable, or a pair of them
        grid, anchor, slopes, ratio
            As for ``ceteris_paribus``. For a pair of features, ``grid`` may be a pair too.

        Returns
        -------
        Curve or Surface
            With ``values`` of shape (G,), or (Ga, Gb) for a pair.

        References
        ----------
        Friedman (2001), Greedy function approximation: a gradient boosting machine.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.pdp(0).values
        array([0., 2., 4.])
        """
        ratios.validate_ratio_anchor(ratio, anchor)
        pair = arguments.resolve_feature_pair(self._table, feature, grid, anchor, slopes)
        if pair is not None:
            grids = pair.resolve_grids()
            return self._run_with_bands(lambda context: pairs.compute_pair_pdp(context, *pair.features, *grids))
        sweep = arguments.resolve_sweep(self._table, feature, grid, anchor, slopes, ratio)
        return self._run_with_bands(lambda context: ice.compute_pdp(context, sweep))

    def _bind_bin_means(
        self,
        compute_curve: Callable[[EffectContext, Feature, BinOptions, float | None, bool], Curve],
        feature_name: Hashable,
        bin_options: BinOptions,
        anchor: Hashable,
        ratio: bool,
    ) -> EffectFunction[Curve]:
        """Bind the arguments of ``compute_curve``, which averages the rows of each bin without editing them."""
        feature = self._table.get_binning_feature(feature_name)
        encoded_anchor = arguments.resolve_anchor(feature, anchor, ratio)
        return lambda context: compute_curve(context, feature, bin_options, encoded_anchor, ratio)

    def m_plot(
        self,
        feature: Hashable,
        *,
        bins: BinsLike = DEFAULT_BIN_COUNT,
        min_rows: int = 1,
        anchor: Hashable = None,
        ratio: bool = False,
    ) -> Curve:
        """Compute the mean prediction of the rows in each bin of a feature.

        Parameters
        ----------
        feature : hashable
            A feature, or the name of a level of X's index.
        bins : int or array-like
            A number of quantile bins, or their edges; for a categorical feature, its categories.
        min_rows : int
            For a numeric feature, a bin with fewer rows is merged with an adjacent bin.
        anchor : optional
            A value of the feature. The curve's interpolated value there is subtracted.
        ratio : bool
            Whether to divide by the curve's value at the anchor instead.

        Returns
        -------
        Curve
            With a point at each bin's mean value of the feature.

        References
        ----------
        Apley and Zhu (2020), Visualizing the effects of predictor variables in black box supervised learning models.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.m_plot(0).values
        array([0., 3., 4.])
        """
        bin_options = BinOptions(bins, min_rows)
        return self._run_with_bands(self._bind_bin_means(m_plot.compute_m_plot, feature, bin_options, anchor, ratio))

    def observed(
        self,
        feature: Hashable,
        *,
        bins: BinsLike = DEFAULT_BIN_COUNT,
        min_rows: int = 1,
        anchor: Hashable = None,
        ratio: bool = False,
    ) -> Curve:
        """Compute the mean of y in each bin of the M-plot.

        Parameters
        ----------
        feature, bins, min_rows, anchor, ratio
            As for ``m_plot``.

        See Also
        --------
        m_plot : The mean prediction in the same bins.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(3), [5, 1, 2]).observed(0).values
        array([1.5, 5. ])
        """
        bin_options = BinOptions(bins, min_rows)
        compute_effect = self._bind_bin_means(m_plot.compute_observed_means, feature, bin_options, anchor, ratio)
        return self._scope.run_effect(compute_effect)

    def residuals(self, feature: Hashable, *, bins: BinsLike = DEFAULT_BIN_COUNT, min_rows: int = 1) -> Curve:
        """Compute the mean of y minus the prediction in each bin of the M-plot, which shows the model's local bias.

        Parameters
        ----------
        feature, bins, min_rows
            As for ``m_plot``.

        See Also
        --------
        observed : The mean of y alone.

        Examples
        --------
        >>> Explainer(lambda X: X[:, 0], np.eye(3), [5, 1, 2]).residuals(0).values
        array([1.5, 4. ])
        """
        resolved_feature = self._table.get_binning_feature(feature)
        bin_options = BinOptions(bins, min_rows)
        return self._scope.run_effect(
            lambda context: m_plot.compute_residual_means(context, resolved_feature, bin_options)
        )

    @overload
    def ale(
        self,
        feature: str | int,
        *,
        bins: BinsLike = ...,
        min_rows: int = ...,
        anchor: Hashable = ...,
        ratio: bool = ...,
    ) -> Curve: ...
    @overload
    def ale(
        self,
        feature: Hashable,
        *,
        bins: BinsLike | Sequence[BinsLike] = ...,
        min_rows: int = ...,
        anchor: Hashable = ...,
        ratio: bool = ...,
    ) -> Curve | Surface: ...
    def ale(
        self,
        feature: Hashable,
        *,
        bins: BinsLike | Sequence[BinsLike] = DEFAULT_BIN_COUNT,
        min_rows: int = 1,
        anchor: Hashable = None,
        ratio: bool = False,
    ) -> Curve | Surface:
        """Compute accumulated local effects; for a pair of features, their second-order effect.

        Parameters
        ----------
        feature : hashable, or a pair of them
        bins, min_rows, anchor, ratio
            As for ``m_plot``. For a pair of features, ``bins`` may be a pair too.

        Returns
        -------
        Curve or Surface
            With a point at each bin edge or category, and mean zero over the data unless anchored.

        References
        ----------
        Apley and Zhu (2020), Visualizing the effects of predictor variables in black box supervised learning models.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.ale(0, anchor=0).values
        array([0., 2., 4.])
        """
        ratios.validate_ratio_anchor(ratio, anchor)
        pair = arguments.resolve_feature_pair(self._table, feature, bins, anchor)
        if pair is not None:
            pair_options = pair.create_bin_options(min_rows)
            return self._run_with_bands(lambda context: pairs.compute_pair_ale(context, *pair.features, *pair_options))
        resolved_feature = self._table.get_feature(feature)
        encoded_anchor = arguments.resolve_anchor(resolved_feature, anchor, ratio)
        bin_options = BinOptions(bins, min_rows)
        return self._run_with_bands(
            lambda context: ale.compute_ale(context, resolved_feature, bin_options, encoded_anchor, ratio)
        )

    def slopes(self, feature: Hashable, *, grid: GridLike = None) -> Curves:
        """Compute derivative ICE: each curve's change per unit of the feature, of shape (n_rows, G).

        Parameters
        ----------
        feature, grid
            As for ``ceteris_paribus``.

        References
        ----------
        Goldstein, Kapelner, Bleich and Pitkin (2015), Peeking inside the black box.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.slopes(0).values[:, 0]
        array([1., 3., 2.])
        """
        return self.ice(feature, grid=grid, slopes=True)

    def local_effects(self, feature: Hashable, *, bins: BinsLike = DEFAULT_BIN_COUNT, min_rows: int = 1) -> Curve:
        """Compute ALE's slope in each bin, with its standard deviation among the bin's rows as ``spread``.

        Parameters
        ----------
        feature, bins, min_rows
            As for ``m_plot``.

        References
        ----------
        Apley and Zhu (2020), Visualizing the effects of predictor variables in black box supervised learning models.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 2.0]])
        >>> explainer = Explainer(lambda X: X[:, 0] * X[:, 1], X)
        >>> explainer.local_effects(0).spread
        array([1., 0.])
        """
        resolved_feature = self._table.get_feature(feature)
        bin_options = BinOptions(bins, min_rows)
        return self._run_with_bands(lambda context: ale.compute_local_effects(context, resolved_feature, bin_options))

    def estimate_effects(
        self,
        features: FeatureNames = None,
        *,
        change: ChangeLike = None,
        by: Hashable | ArrayLike = None,
        ratio: bool = False,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate how much the mean prediction changes when a feature does, with a confidence interval.

        The interval covers fitting the model to other data, with these rows taken as given. It is the delta method's
        for a statsmodels fit. Otherwise the model is refitted as by ``bootstrap``, once for all later calls.

        Parameters
        ----------
        features : list, optional
            By default, all, or the keys of ``change``.
        change : (a, b), number, timedelta, "sd", "slope" or dict, optional
            ``(a, b)`` sets every row to a and then to b. A number or timedelta is added to each row's own value, as is
            one standard deviation for ``"sd"``. ``"slope"`` is the mean derivative. By default, a numeric feature goes
            from its first to its third quartile, and each category is compared with the first. A dict has a change for
            each feature.
        by : hashable or array-like of shape (rows of X,), optional
            As for ``split``. There is a record for each group, then one for each group's difference from the first.
        ratio : bool
            Whether to divide the mean predictions instead of subtracting them. Groups' ratios are then divided too.
        confidence_level : float
            The coverage of the interval, between 0 and 1.

        Returns
        -------
        DataFrame
            ``feature``, ``change``, ``group``, ``reference_group``, ``estimate``, ``std_error``, ``lower``, ``upper``
            and ``interval_method``, which gives the reason where the interval is NaN. A column ``warning`` is added if
            an estimate has one. ``plot`` draws the table.

        References
        ----------
        Arel-Bundock, Greifer and Heiss (2024), How to interpret statistical models using marginaleffects for R and
        Python.

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression
        >>> X = pd.DataFrame({"x": np.arange(40.0)})
        >>> explainer = Explainer(LinearRegression().fit(X, 3 * X.x), X, 3 * X.x)
        >>> effects = explainer.estimate_effects("x", change=2).round(6)
        >>> effects[["change", "estimate", "interval_method"]].values.tolist()
        [['+2', 6.0, '20 refits']]
        """
        options = EstimateOptions(by, ratio, confidence_level)
        changes = resolve_changes(self._table, features, change, ratio)
        return self._scope.run_effect(lambda context: estimate_effects(self._scope, context, changes, options))

    def plausible(
        self,
        feature: Hashable,
        *,
        grid: GridLike = None,
        row: RowLike | None = None,
        edits: RowEdits | None = None,
    ) -> Plausibility:
        """Estimate, from the data alone, which grid values are plausible given each row's other features.

        Parameters
        ----------
        feature, grid, row, edits
            As for ``ceteris_paribus``. Without a row, every row is evaluated.

        Returns
        -------
        Plausibility
            With boolean ``values`` of shape (n_rows, G). About 95% of real rows are plausible at their actual value.

        References
        ----------
        Hooker, Mentch and Zhou (2021), Unrestricted permutation forces extrapolation.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(200.0), "twice": 2 * np.arange(200.0)})
        >>> Explainer(lambda X: X.x, X).plausible("x", grid=[100, 190], row=100).values
        array([[ True, False]])
        """
        resolved_feature = self._table.get_feature(feature)
        context = self._scope.create_context()
        custom_row = None
        if row is not None or edits is not None:
            resolved_row = resolve_row(self._table, row, edits)
            if isinstance(resolved_row, CustomRow):
                custom_row = resolved_row
            else:
                context = context.with_rows(np.array([resolved_row]))
        data_model = self._scope.handle.get_plausibility_model(resolved_feature)
        return plausibility_model.compute_plausibility(
            context, data_model, resolve_grid(resolved_feature, grid), custom_row
        )

    def verdict(self, feature: Hashable) -> Verdict:
        """Test whether a feature's PDP is computed from many unrealistic rows, and if so whether ALE contradicts it.

        Parameters
        ----------
        feature : hashable

        Returns
        -------
        Verdict
            With ``misleads``, and a ``message`` with the location and size of the difference. It uses up to 5,000 rows.

        See Also
        --------
        plausible : Which rows are unrealistic.

        Examples
        --------
        >>> X = datasets.make_correlated(correlation=0.95).X
        >>> Explainer(lambda X: X.x1 + X.x2, X).verdict("x1").status
        'harmless'
        >>> Explainer(lambda X: (X.x1 - X.x2) ** 2, X).verdict("x1").status
        'misleading'
        """
        data_model = self._scope.handle.get_plausibility_model(self._table.get_feature(feature))
        return self._scope.run_effect(lambda context: verdict.compute_verdict(context, data_model))

    def summary(self, feature: Hashable, method: str = "pdp") -> Summary:
        """Compute a feature's curve with its importance and heterogeneity. ``plot`` draws several side by side.

        Parameters
        ----------
        feature : hashable
        method : {"pdp", "ale"}

        See Also
        --------
        importance : Only the scores, for every feature.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.summary("x")
        <Summary of 'x': importance 0, heterogeneity 1.118>
        """
        validate_choice("method", method, ("pdp", "ale"))
        resolved_feature = self._table.get_feature(feature)
        summarize = partial(importance.summarize_feature, feature=resolved_feature, method=method)
        if not self._scope.has_model_bands:
            return self._scope.run_effect(lambda context: summarize(context.with_delta_method()))
        summary = self._scope.run_effect(summarize)
        curve_methods: dict[str, Callable[..., Curve]] = {"pdp": self.pdp, "ale": self.ale}
        banded_curve = curve_methods[method](feature)
        return replace(summary, curve=replace(banded_curve, structured_notes=summary.curve.structured_notes))

    def importance(self, method: str = "pdp") -> pd.DataFrame:
        """Rank the features by the standard deviation of their effect over the data.

        Parameters
        ----------
        method : {"pdp", "ale"}

        Returns
        -------
        DataFrame
            Indexed by feature, largest first, in the output's units. ``importance`` is the standard deviation
            of the curve at the rows' actual values. ``heterogeneity`` measures how much the ICE curves' shapes differ.

        References
        ----------
        Greenwell, Boehmke and McCarthy (2018), A simple and effective model-based variable importance measure.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.importance()["importance"].to_dict()
        {'sign': 1.5, 'x': 0.0}
        """
        validate_choice("method", method, ("pdp", "ale"))
        return self._scope.run_effect(lambda context: importance.rank_features(context, method))

    def compare_models(
        self, other: "Explainer | Sequence[Explainer] | Mapping[Any, Explainer]", features: FeatureNames = None
    ) -> pd.DataFrame:
        """Rank the features by how far another explainer's PDP differs from this one's, and locate the difference.

        Each PDP is averaged over its own explainer's rows, so this also compares one model on two periods or segments.

        Parameters
        ----------
        other : Explainer, or a list or dict of them
            With the same output. Features are matched by name; a model is flat along one that its table lacks.
            Each of several is compared with this one, and the column ``other`` names the most distant.
        features : list, optional
            By default, those of every explainer.

        Returns
        -------
        DataFrame
            Indexed by feature, largest first, in the output's units. ``distance`` is the standard deviation, over the
            values in both explainers' rows, of the other PDP minus this one. ``difference`` is its largest centered
            value, at ``x``, which is None for the missing point. If the rows differ, ``shift`` is how far the change in
            the feature's own values moves its effect. ``attrs["note"]`` states what could not be compared.

        See Also
        --------
        effect_widgets.plot_features : The features that differ most, as a figure.

        Examples
        --------
        >>> X = pd.DataFrame({"x": [0, 0, 0, 4], "z": [1, 2, 3, 4]})
        >>> old = Explainer(lambda X: X.x + X.z, X)
        >>> old.compare_models(Explainer(lambda X: 2 * X.x + X.z, X)).round(2)  # doctest: +NORMALIZE_WHITESPACE
                 distance     x  difference
        feature
        x            1.73     4         3.0
        z            0.00  None         0.0
        """
        return distances.compare_models(self._scope, other, features)

    def table(
        self,
        features: FeatureNames = None,
        methods: str | Iterable[str] = ("pdp", "ale"),
        *,
        grid: GridLike = None,
        bins: BinsLike = DEFAULT_BIN_COUNT,
        row: RowLike | None = None,
    ) -> pd.DataFrame:
        """Return curves as one long table, with one record for each feature, method and point.

        Parameters
        ----------
        features : list, optional
            By default, all.
        methods : list
            Any of ``"pdp"``, ``"ale"``, ``"m_plot"``, ``"observed"``, ``"residuals"``, ``"ice"`` and ``"cp"``.
        grid, bins
            As for ``pdp`` and ``ale``.
        row : optional
            The row for ``"cp"``.

        Returns
        -------
        DataFrame
            ``feature``, ``method``, ``x``, ``value``, ``lower``, ``upper``, ``rows``, and what that ``band`` covers.
            NaN in ``x`` is the point where the feature is missing. ``rows`` counts the rows in the point's bin, or on
            a grid those nearest to the point. Where applicable, there are also the ``exposure`` of those rows,
            ``bin_start`` and ``bin_stop``, and the index of a curve's ``row``. The limit is 15 million records.

        See Also
        --------
        effect_widgets.plot_features : The same curves as a figure.

        Examples
        --------
        >>> X = pd.DataFrame({"x": [0, 1, 1, None]})
        >>> Explainer(lambda X: 2 * X.x.fillna(5), X).table(methods="pdp")[["x", "value", "rows"]].values.tolist()
        [[0.0, 0.0, 1], [1.0, 2.0, 2], [nan, 10.0, 1]]
        """
        curve_methods: dict[str, Callable[..., Curve | Curves | Profile]] = {
            "pdp": partial(type(self).pdp, grid=grid),
            "ice": partial(type(self).ice, grid=grid),
            "ale": partial(type(self).ale, bins=bins),
            "m_plot": partial(type(self).m_plot, bins=bins),
            "observed": partial(type(self).observed, bins=bins),
            "residuals": partial(type(self).residuals, bins=bins),
            "cp": partial(type(self).ceteris_paribus, row=row, grid=grid),
        }
        method_names = arguments.resolve_method_names(methods, list(curve_methods), row)
        resolved_features = self._table.resolve_features(features, for_binning=True)
        size_limits.validate_table_size(resolved_features, method_names, grid, self.n_rows)

        def compute_curves(context: EffectContext) -> list[Curve | Curves | Profile]:
            explainer = self.replace_scope(session=context.session)
            calls = [
                partial(curve_methods[method_name], explainer, feature.name)
                for feature in resolved_features
                for method_name in method_names
            ]
            return progress.map_with_progress(lambda call: call(), calls)

        results = self._scope.run_effect(compute_curves)
        frame = long_format.concatenate_long_frames(
            long_format.to_long_frame(result, self._table) for result in results
        )
        frame.attrs["output"] = results[0].output_label
        return frame

    def monotonicity(
        self,
        expected: Mapping[Hashable, str | int] | None = None,
        features: FeatureNames = None,
        *,
        tolerance: float | None = None,
        max_predictions: int | None = 20_000_000,
    ) -> pd.DataFrame:
        """Check, for each ordered feature, whether every row's curve, and the PDP, is monotonic.

        A feature is checked at every distinct value, or at 1,000 of them if it has more. For a model of trees, it is
        also checked on both sides of every split threshold within its range.

        Parameters
        ----------
        expected : dict, optional
            ``"increasing"`` or ``"decreasing"`` for some features. The others use the direction of their PDP.
        features : list, optional
            The features to include. By default, all.
        tolerance : float, optional
            The size, in the output's units, up to which a violation is not counted in ``share``. By default, 0 for the
            features in ``expected``, and a quarter of the standard deviation of the predictions for the others.
        max_predictions : int or None
            The limit on rows × values for one feature. Above it, a sample of the rows is checked at all the values,
            and every row on a coarser grid. None removes the limit.

        Returns
        -------
        DataFrame
            Indexed by feature, worst first. ``share`` is the weighted fraction of rows that violate ``direction`` by
            more than ``tolerance``. ``largest_break`` is the largest violation, however small, in the output's units.
            It occurs in ``row``, between the feature values ``start`` and ``stop``. ``pdp_break``, ``pdp_start`` and
            ``pdp_stop`` are the same for the PDP. ``attrs["note"]`` states what was left out, and is otherwise empty.

        See Also
        --------
        ceteris_paribus : The curve of that row.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], [10, 30])})
        >>> table = Explainer(lambda X: X.x * X.sign, X).monotonicity()
        >>> table.loc["x", ["direction", "share", "largest_break", "pdp_break"]].to_dict()
        {'direction': 'increasing', 'share': 0.25, 'largest_break': 3.0, 'pdp_break': 0.0}
        """
        resolved_features = self._table.resolve_features(features)
        return self._scope.run_effect(
            lambda context: monotonicity.check_monotonicity(
                context, expected, resolved_features, max_predictions, tolerance
            )
        )

    def diagnose_model(self) -> pd.DataFrame:
        """List suspected faults of the model and its data, most serious first.

        A finding is a suspicion to check, and an empty list is no sign-off.

        Returns
        -------
        DataFrame
            ``kind``, ``feature``, ``x``, ``size`` in the output's units, and a ``message`` with what to do. The kinds
            are ``"leakage"``, ``"identifier"``, ``"sentinel"``, ``"misfit"``, ``"dependency"``, ``"extrapolation"``
            and ``"reversal"``. ``x`` is a value of the feature, NaN where it is missing, or None for all its values.
            ``attrs["note"]`` states what was checked and what could not be, and is displayed with the frame.

        See Also
        --------
        residuals, monotonicity, verdict : The details of a misfit, a reversal, and an extrapolation or dependency.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(200.0) % 50})
        >>> list(Explainer(lambda X: X.x, X).diagnose_model())
        ['kind', 'feature', 'x', 'size', 'message']
        """
        get_plausibility_model = self._scope.handle.get_plausibility_model
        return self._scope.run_effect(
            lambda context: diagnosis.diagnose_model(DetectorInput(context, get_plausibility_model))
        )

    def interactions(
        self,
        feature: Hashable = None,
        *,
        among: FeatureNames = None,
        max_rows: int | None = interactions.DEFAULT_MAX_ROWS,
    ) -> pd.DataFrame:
        """Rank pairs of features by how much they interact.

        Parameters
        ----------
        feature : hashable, optional
            If given, only the pairs that include this feature are ranked.
        among : list, optional
            The features to pair. By default, all.
        max_rows : int or None
            A larger table is sampled. None uses every row.

        Returns
        -------
        DataFrame
            ``feature``, ``other``, ``strength`` in the output's units and Friedman's ``h2``; strongest first.
            A wide table is screened first; ``attrs["note"]`` states which pairs were evaluated, on how many rows.

        References
        ----------
        Friedman and Popescu (2008), Predictive learning via rule ensembles.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.interactions()["strength"].round(3).tolist()
        [1.118]
        """
        if max_rows is not None and (not is_integer(max_rows) or max_rows < 1):
            raise ValueError(f"max_rows must be an integer of at least 1, or None for all rows; got {max_rows!r}.")
        if feature is None:
            resolved_feature = None
        else:
            resolved_feature = self._table.get_feature(feature)
        candidates = self._table.resolve_features(among)
        return self._scope.run_effect(
            lambda context: interactions.rank_interactions(context, resolved_feature, candidates, max_rows)
        )

    def disagreement(self, feature: Hashable) -> pd.DataFrame:
        """Rank the other features by ``explained``, their fraction of the variation among a feature's ICE curves.

        Parameters
        ----------
        feature : hashable

        See Also
        --------
        groups : The curves, grouped by one of them.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.disagreement("x")["explained"].round(3).to_dict()
        {'sign': 1.0}
        """
        resolved_feature = self._table.get_feature(feature)
        return self._scope.run_effect(lambda context: disagreement.compute_disagreement(context, resolved_feature))

    def groups(
        self,
        feature: Hashable,
        by: Hashable | Mapping[Hashable, ArrayLike],
        *,
        grid: GridLike = None,
        anchor: Hashable = None,
        slopes: bool = False,
        ratio: bool = False,
    ) -> list[Region]:
        """Compute the PDP of each group of rows.

        Parameters
        ----------
        feature, grid, anchor, slopes, ratio
            As for ``ceteris_paribus``.
        by : hashable or dict
            Another feature; or for each group's name, the indices of its rows or a boolean mask. A feature's
            groups are its categories or quartiles, or else the ranges or sets of values that explain the curves better.

        See Also
        --------
        regions : Groups that are found from the curves.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.groups("x", by="sign")
        [<Region sign = −1: 20 rows>, <Region sign = 1: 20 rows>]
        """
        sweep = arguments.resolve_sweep(self._table, feature, grid, anchor, slopes, ratio)

        def find_partition(context: EffectContext) -> RowPartition:
            if isinstance(by, Mapping):
                return RowPartition(*encode_named_groups(self._table, by, context.row_indices))
            return find_color_groups(context, sweep.feature, self._table.get_binning_feature(by))

        return self._compute_regions(sweep, find_partition)

    def _compute_regions(self, sweep: FeatureSweep, find_partition: EffectFunction[RowPartition]) -> list[Region]:
        """Compute the PDP of each group of a partition, which is found once and shared by all refits or models."""

        def compute_effect(context: EffectContext) -> list[Region]:
            partition = find_partition(ratios.to_log_context(context) if sweep.ratio else context)
            return model_bands.compute_with_bands(
                lambda member_context: regions.build_regions(member_context, sweep, partition),
                context,
                self._scope.refits,
            )

        return self._scope.run_effect(compute_effect)

    def regions(
        self,
        feature: Hashable,
        *,
        grid: GridLike = None,
        anchor: Hashable = None,
        slopes: bool = False,
        ratio: bool = False,
    ) -> list[Region]:
        """Find a few rules under which a feature's ICE curves have similar shapes.

        Parameters
        ----------
        feature, grid, anchor, slopes, ratio
            As for ``ceteris_paribus``.

        Returns
        -------
        list of Region
            Each with its ``rule``, ``mask`` and ``curve``. If no rule explains the curves, the regions are
            clusters of their shapes. The list is empty if the curves are parallel.

        References
        ----------
        Herbinger, Bischl and Casalicchio (2022), REPID: regional effect plots with implicit interaction detection.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> [region.rule for region in explainer.regions("x")]
        ['sign = −1', 'sign = 1']
        """
        sweep = arguments.resolve_sweep(self._table, feature, grid, anchor, slopes, ratio)
        return self._compute_regions(sweep, lambda context: regions.find_region_partition(context, sweep.feature))

    def contrast(self, rows: ArrayLike) -> pd.DataFrame:
        """Find, from the data alone, rules that distinguish some rows from the rest.

        Parameters
        ----------
        rows : array-like
            Positional indices in X, or a boolean mask.

        Returns
        -------
        DataFrame
            Up to four rules: ``rule``, and the fractions that satisfy it ``inside`` and ``outside`` of these rows.
            There are none for rows that differ from the rest only by chance. ``attrs`` has ``n_inside`` and
            ``n_outside``, the numbers of this explainer's rows that were compared.

        See Also
        --------
        groups : The PDP of these rows.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(40) % 4, "sign": np.repeat([-1, 1], 20)})
        >>> explainer = Explainer(lambda X: X.x * X.sign, X)
        >>> explainer.contrast(X.sign > 0).values.tolist()
        [['sign = 1', 1.0, 0.0]]
        """
        return compute_contrast(self._scope.segment, self._table.resolve_row_indices(rows, "rows"))

    def __repr__(self) -> str:
        output_label = self._scope.output.label
        model = self._scope.model
        model_text = getattr(model, "__name__", type(model).__name__)
        if type(model) is list:
            model_text = f"{len(model)} models"
        if self._scope.refits:
            model_text += f" and {self._scope.refits.config.refit_count} refits"
        size_text = f"{self.n_rows:,} rows, {len(self._table.column_names)} columns"
        return f"<Explainer of {model_text}: {output_label}, {size_text}>"


AVERAGE_METHODS: dict[str, Callable[..., Curve]] = {
    "pdp": Explainer.pdp,
    "m_plot": Explainer.m_plot,
    "ale": Explainer.ale,
    "local_effects": Explainer.local_effects,
    "observed": Explainer.observed,
}
"""The methods that average over rows and that the widget can draw, by their key in ``METHOD_SPECS``."""
