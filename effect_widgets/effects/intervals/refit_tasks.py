"""The tasks that refit a model on some of its training rows, with the data in the form that it was fitted on."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import RowDeclarations
from effect_widgets.data.tables.resampling import HalfSampler, Subsample, iter_design_strata, iter_feature_strata
from effect_widgets.data.tables.row_groups import RowGroups, find_default_groups
from effect_widgets.data.tables.segment import Segment
from effect_widgets.effects.model_handle import ModelHandle
from effect_widgets.models.adapters.statsmodels.row_declarations import get_group_labels, get_row_times
from effect_widgets.models.adapters.statsmodels.stored_rows_adapter import StoredRowsAdapter
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.models.refitting import RefitError, StatsmodelsRefitter
from effect_widgets.models.refitting.errors import FIT_HINT

type RefitTask = Callable[[], Estimator]
"""A picklable function that fits one model."""
type FitFunction = Callable[..., Estimator]
"""The ``fit`` argument of ``bootstrap``. It takes X, y and optionally ``sample_weight`` and ``exposure``."""

TRAIN_HINT = (
    "If it was fitted on other rows than X and y, give bootstrap an explainer of those, as in "
    "train=Explainer(model, X_train, y_train). If it was fitted with weights, pass them to Explainer as sample_weight=."
)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A model, and the rows on which it is presumed to have been fitted."""

    handle: ModelHandle
    segment: Segment
    row_groups: RowGroups | None
    is_independent: bool = False
    """Whether the user has declared the rows independent, regardless of the groups that the model declares."""

    @cached_property
    def row_indices(self) -> IntArray:
        """The rows of ``segment`` that have an outcome."""
        row_indices = self.segment.row_indices
        y = self.handle.table.y
        if y is None:
            return row_indices
        return row_indices[y.notna().all(axis=1).to_numpy()[row_indices]]


class RefitTaskFactory(ABC):
    """One candidate for the way in which a model was fitted."""

    relative_tolerance = 1e-4
    """The difference from the model that rounding may cause, relative to the spread of its predictions."""
    may_be_random = True
    """Whether the fit may depend on a seed or on the order of the rows."""
    slope_count = 0
    """For an unpenalized least-squares fit, the rank of its design without the intercept."""
    mismatch_hint = (
        f"{TRAIN_HINT} If it was fitted with settings that it does not record, give bootstrap a function that repeats "
        "the fit, as in fit=lambda X, y: train(X, y)."
    )

    def __init__(self, data: TrainingData, row_indices: IntArray | None) -> None:
        self._data = data
        self._table = data.handle.table
        self._table_rows = row_indices
        """The index in the table of each training row, or None if the table does not have them all."""
        self._category_unit_counts: dict[Hashable, dict[Hashable, int]] = {}

    @property
    @abstractmethod
    def row_count(self) -> int:
        """The number of training rows."""

    @property
    @abstractmethod
    def class_labels(self) -> list[np.ndarray]:
        """For each target that is a class, the label of each training row."""

    @abstractmethod
    def create_sampler(self) -> HalfSampler:
        """Create the sampler of the training rows."""

    @abstractmethod
    def create_task(self, subsample: Subsample) -> RefitTask:
        """Create the task that fits the rows of ``subsample``."""

    @cached_property
    def sampler(self) -> HalfSampler:
        return self.create_sampler()

    @cached_property
    def _class_unit_counts(self) -> dict[Hashable, int]:
        if len(self.class_labels) != 1:
            return {}
        return self.sampler.count_units_by_label(self.class_labels[0])

    def count_class_units(self, output: ModelOutput) -> float:
        """Return the number of units in the class of ``output``, or in the rarer of two. It is infinite without one."""
        counts = self._class_unit_counts
        if len(counts) > 2:
            for name in (output.name, output.native_name):
                if name in counts:
                    return counts[name]
        return min(counts.values(), default=np.inf)

    def count_category_units(self, encoding: FeatureEncoding, encoded_values: FloatArray) -> FloatArray:
        """Return the number of units in each of the categories ``encoded_values``, or infinity where it is unknown."""
        if not encoding.is_categorical:
            return np.full(len(encoded_values), np.inf)
        if encoding.name not in self._category_unit_counts:
            self._category_unit_counts[encoding.name] = self._count_units_by_category(encoding.name)
        counts = self._category_unit_counts[encoding.name]
        # The explained table may encode the categories differently from the training table.
        return np.array([counts.get(category) or np.inf for category in encoding.decode_values(encoded_values)])

    def _count_units_by_category(self, name: Hashable) -> dict[Hashable, int]:
        feature = next((feature for feature in self._table.features if feature.name == name), None)
        if feature is None or self._table_rows is None or not feature.encoding.is_categorical:
            return {}
        if not self._table.is_used_by_model(feature.edited_column_indices):
            return {}
        counts = self.sampler.count_units_by_label(feature.encoded_values[self._table_rows])
        return dict(zip(feature.encoding.decode_values(np.array(list(counts))), counts.values(), strict=True))


class TableTaskFactory(RefitTaskFactory):
    """Refits on the table's rows ``row_indices``. With ``uses_counts``, their count weights are halved as well."""

    def __init__(self, data: TrainingData, row_indices: IntArray, uses_counts: bool) -> None:
        super().__init__(data, row_indices)
        self._row_indices = row_indices
        self._counts: IntArray | None = None
        if uses_counts and self._table.frequency_weights is not None:
            self._counts = np.rint(self._table.frequency_weights[row_indices]).astype(int)

    @property
    def row_count(self) -> int:
        return len(self._row_indices)

    @cached_property
    def class_labels(self) -> list[np.ndarray]:
        y = self._table.y
        if y is None or self._data.handle.predictor.model.class_labels is None or self._table.weights_are_trials:
            return []
        return [y.iloc[self._row_indices, index].to_numpy() for index in range(y.shape[1])]

    def create_sampler(self) -> HalfSampler:
        table = self._table
        groups = self._data.row_groups
        return HalfSampler(
            self.row_count,
            table.random_state,
            None if groups is None else groups.select_codes(self._row_indices),
            self._counts,
            self._count_successes(),
            self.class_labels,
            iter_feature_strata(table, self._row_indices),
        )

    def _count_successes(self) -> IntArray | None:
        """Return the successes in each row if its count weight is a number of binomial trials."""
        table = self._table
        if self._counts is None or table.y is None or not table.weights_are_trials:
            return None
        y = table.y.iloc[self._row_indices].to_numpy(float)
        proportions = y[:, 0]
        if y.shape[1] == 2:
            proportions = proportions / np.maximum(y.sum(axis=1), 1)
        if not np.all((proportions >= 0) & (proportions <= 1)):
            raise RefitError("y is not the proportion of successes in its trials", "Pass that proportion as y.")
        return np.rint(proportions * self._counts).astype(int)


def copy_rows(table_adapter: TableAdapter, row_indices: IntArray) -> NativeTable:
    return table_adapter.build_edited_table(row_indices, {}, np.zeros_like(row_indices))


class FitFunctionTaskFactory(TableTaskFactory):
    """Refits by the user's ``fit`` function."""

    mismatch_hint = f"The function in fit= must repeat the model's own fit, with the same settings. {TRAIN_HINT}"

    def __init__(self, data: TrainingData, row_indices: IntArray, fit: FitFunction) -> None:
        super().__init__(data, row_indices, uses_counts=True)
        self._fit = fit
        if self._counts is not None and not self._accepts_keyword("sample_weight"):
            raise RefitError(
                "its rows have count weights, which the function in fit= does not take",
                "A half has its own counts, so pass them on to the model, as in fit=lambda X, y, sample_weight: ...",
            )

    def _accepts_keyword(self, name: str) -> bool:
        try:
            inspect.signature(self._fit).bind_partial(**{name: None})
        except TypeError:
            return False
        except ValueError:  # A built-in function may have no signature.
            return True
        return True

    def create_task(self, subsample: Subsample) -> RefitTask:
        table = self._table
        row_indices = self._row_indices[subsample.row_offsets]
        fit_kwargs: dict[str, np.ndarray] = {}
        if subsample.counts is not None:
            fit_kwargs["sample_weight"] = subsample.counts
        elif table.sample_weight is not None:
            fit_kwargs["sample_weight"] = table.sample_weight[row_indices]
        if table.exposure is not None and table.exposure_column_index is None:
            fit_kwargs["exposure"] = table.exposure[row_indices]
        fit_kwargs = {name: values for name, values in fit_kwargs.items() if self._accepts_keyword(name)}
        X = copy_rows(table.adapter, row_indices)
        return partial(self._fit, X, self._select_outcomes(row_indices, subsample), **fit_kwargs)

    def _select_outcomes(self, row_indices: IntArray, subsample: Subsample) -> object:
        if self._table.y is None:
            return None
        y = self._table.y.iloc[row_indices].reset_index(drop=True)
        # All the trials keep the given proportions, which may have been rounded.
        if subsample.unit_count and subsample.success_counts is not None and subsample.counts is not None:
            proportions = subsample.success_counts / np.maximum(subsample.counts, 1)
            columns = np.column_stack([proportions, 1 - proportions])[:, : y.shape[1]]
            y = pd.DataFrame(columns, columns=y.columns)
        if self._table.adapter.has_column_names:
            return y.squeeze(axis=1)
        return y.squeeze(axis=1).to_numpy()


class StoredRowsTaskFactory(RefitTaskFactory):
    """Refits of a statsmodels fit, which stores its own training rows."""

    relative_tolerance = 1e-3  # The optimizer's starting point is not repeated.
    may_be_random = False
    mismatch_hint = f"It was fitted with settings that it does not record. {FIT_HINT}"

    def __init__(self, data: TrainingData) -> None:
        handle = data.handle
        self._adapter = cast(StoredRowsAdapter, handle.member_adapters[0])
        self._results = self._adapter.estimator
        has_count_weights = handle.table.frequency_weights is not None and not handle.table.has_declared_weights
        self._refitter = StatsmodelsRefitter(self._results, has_count_weights, handle.options.response == "link")
        self.slope_count = self._refitter.count_least_squares_slopes()
        super().__init__(data, self._find_table_rows(data))

    @property
    def row_count(self) -> int:
        return len(self._refitter.design)

    def _find_table_rows(self, data: TrainingData) -> IntArray | None:
        table = data.handle.table
        stored_indices = self._adapter.find_training_row_indices(table.adapter, table.y)
        if stored_indices is None:
            return None
        table_rows = np.full(self.row_count, -1)
        is_stored = stored_indices >= 0
        table_rows[stored_indices[is_stored]] = np.flatnonzero(is_stored)
        return table_rows if table_rows.min() >= 0 else None

    @property
    def class_labels(self) -> list[np.ndarray]:
        labels = self._refitter.class_labels
        return [] if labels is None else [labels]

    def create_sampler(self) -> HalfSampler:
        refitter = self._refitter
        return HalfSampler(
            self.row_count,
            self._table.random_state,
            self._find_group_codes(),
            refitter.observation_counts,
            refitter.success_counts,
            self.class_labels,
            self._iter_strata(),
        )

    def _iter_strata(self) -> Iterator[np.ndarray]:
        if self._table_rows is None:
            return iter_design_strata(self._refitter.design)
        return iter_feature_strata(self._table, self._table_rows)

    def _find_group_codes(self) -> IntArray | None:
        """Return the table's groups if it has the stored rows, or else those that the fit declares."""
        groups = self._data.row_groups
        if self._data.is_independent:
            return None
        if groups is not None and self._table_rows is not None:
            return groups.select_codes(self._table_rows)
        if groups is not None and groups.is_user_defined:
            raise RefitError(
                f"groups are given, but X does not hold the {self.row_count:,} rows that it was fitted on",
                "Give bootstrap an explainer of those, as in train=Explainer(model, X_train, groups=...).",
            )
        group_labels = get_group_labels(self._results)
        declarations = RowDeclarations(
            group_codes=None if group_labels is None else pd.factorize(group_labels, use_na_sentinel=False)[0],
            time_order=get_row_times(self._results),
        )
        row_labels = self._refitter.row_labels
        groups = find_default_groups(row_labels, [declarations])
        return None if groups is None else groups.codes

    def create_task(self, subsample: Subsample) -> RefitTask:
        return partial(self._refitter.fit_rows, subsample.row_offsets, subsample.counts, subsample.success_counts)
