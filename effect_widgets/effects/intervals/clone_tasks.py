"""The candidates for the way in which an estimator was fitted, as tasks that fit clones of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.resampling import Subsample
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.intervals.refit_tasks import RefitTask, TableTaskFactory, TrainingData, copy_rows
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.outcomes.inversion import invert_response
from effect_widgets.models.refitting import FitSettings, RefitError, create_refitter, fit_clone
from effect_widgets.prediction.model_inputs import ModelInputs

_MAX_REPEATED_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class _FitArguments:
    """The arguments of ``fit`` besides X, for every row of the table."""

    y: np.ndarray | None
    weight_keywords: tuple[str, ...] = ()
    weights: FloatArray | None = None
    """With ``uses_counts``, the weight of one observation of each row."""
    uses_counts: bool = False
    """Whether the count weights are part of the fit: in the weights, or without keywords, as repeated rows."""
    uses_routing: bool = False
    offsets: dict[str, FloatArray] = field(default_factory=dict)


class _CloneTaskFactory(TableTaskFactory):
    """Refits of an unfitted clone of the model on its input table ``inputs``."""

    def __init__(
        self,
        data: TrainingData,
        row_indices: IntArray,
        inputs: TableAdapter,
        clone: Estimator,
        arguments: _FitArguments,
    ) -> None:
        super().__init__(data, row_indices, arguments.uses_counts)
        self._inputs = inputs
        self._clone = clone
        self._arguments = arguments
        self._design_rank = create_refitter(data.handle.member_models[0]).get_design_rank()
        self.slope_count = self._design_rank or 0

    def create_task(self, subsample: Subsample) -> RefitTask:
        arguments = self._arguments
        row_indices = self._row_indices[subsample.row_offsets]
        row_fraction = len(row_indices) / self.row_count
        observation_fraction = row_fraction
        weights = np.ones(len(row_indices)) if arguments.weights is None else arguments.weights[row_indices]
        if subsample.counts is not None and self._counts is not None:
            observation_fraction = subsample.counts.sum() / self._counts.sum()
            weights = weights * subsample.counts
            if not arguments.weight_keywords:
                row_indices = np.repeat(row_indices, subsample.counts)
                row_fraction = observation_fraction
        fit_kwargs = {name: offsets[row_indices] for name, offsets in arguments.offsets.items()}
        fit_kwargs |= dict.fromkeys(arguments.weight_keywords, weights)
        y = None if arguments.y is None else arguments.y[row_indices]
        settings = FitSettings(subsample.seed, row_fraction, float(observation_fraction))
        X = copy_rows(self._inputs, row_indices)
        return partial(fit_clone, self._clone, X, y, fit_kwargs, settings, arguments.uses_routing, self._design_rank)


def iter_clone_task_factories(data: TrainingData) -> Iterator[TableTaskFactory]:
    """Yield a factory for each combination of the settings that the model does not record, the most probable first."""
    handle = data.handle
    table = handle.table
    model = handle.predictor.model
    refitter = create_refitter(model.estimator)
    clones = refitter.list_clones()
    inputs = table.adapter
    y = None
    if not refitter.reads_outcome_from_table():
        inputs = ModelInputs(table, model.adapter, handle.options.transform, table.adapter).table_adapter
        y = _build_training_outcomes(table, model, data.row_indices)
    for arguments, row_indices in product(_iter_fit_arguments(table, y, clones[0]), list_row_selections(data)):
        for clone in clones:
            yield _CloneTaskFactory(data, row_indices, inputs, clone, arguments)


def list_row_selections(data: TrainingData) -> list[IntArray]:
    """Return the training rows without those of zero weight, and with them: they still affect bins and scalers."""
    row_indices = data.row_indices
    has_weight = data.handle.table.get_row_weights(row_indices) > 0
    if has_weight.all():
        return [row_indices]
    return [row_indices[has_weight], row_indices]


def _iter_fit_arguments(table: Table, y: np.ndarray | None, clone: Estimator) -> Iterator[_FitArguments]:
    """Yield each way in which the table's weights and exposure may have reached ``fit``."""
    has_counts = table.frequency_weights is not None
    row_weights = None if has_counts else table.sample_weight
    exposure = table.exposure
    exposure_index = table.exposure_column_index
    if y is None or exposure is None or (exposure_index is not None and table.is_used_by_model([exposure_index])):
        yield from _iter_weightings(table, clone, y, row_weights)
        return
    # The model predicts rates. It was fitted on those, weighted by the exposure, or on y with an offset.
    positive_exposure = np.where(exposure > 0, exposure, 1)
    rates = (y.T / positive_exposure).T
    yield from _iter_weightings(table, clone, rates, exposure if row_weights is None else exposure * row_weights)
    if table.sample_weight is not None:
        yield from _iter_weighted_arguments(clone, rates, exposure, uses_counts=False)
    if offset_keyword := create_refitter(clone).find_offset_keyword():
        for arguments in _iter_weightings(table, clone, y, row_weights):
            arguments.offsets[offset_keyword] = np.log(positive_exposure)
            yield arguments


def _iter_weightings(
    table: Table, clone: Estimator, y: np.ndarray | None, weights: FloatArray | None
) -> Iterator[_FitArguments]:
    """Yield the arguments with ``weights`` and the table's counts, then with repeated rows, then with neither."""
    counts = table.frequency_weights
    if weights is not None or counts is not None:
        yield from _iter_weighted_arguments(clone, y, weights, uses_counts=counts is not None)
    if counts is not None and counts.sum() * len(table.column_names) <= _MAX_REPEATED_CELLS:
        yield _FitArguments(y, uses_counts=True)
    yield _FitArguments(y)


def _iter_weighted_arguments(
    clone: Estimator, y: np.ndarray | None, weights: FloatArray | None, uses_counts: bool
) -> Iterator[_FitArguments]:
    refitter = create_refitter(clone)
    if routed_keywords := refitter.find_routed_weight_keywords():
        yield _FitArguments(y, routed_keywords, weights, uses_counts, uses_routing=True)
    for keywords in refitter.list_weight_keywords():
        yield _FitArguments(y, keywords, weights, uses_counts)


def _build_training_outcomes(table: Table, model: CallableModel, row_indices: IntArray) -> np.ndarray | None:
    """Return y as the model was fitted on it: with its native class labels, or on the scale before ``response``."""
    y = table.y
    if y is None:
        return None
    if y.shape[1] > 1:
        values = y.to_numpy()
    else:
        values = y.iloc[:, 0].to_numpy()
    first_output = model.outputs[0]
    if model.class_labels is not None:
        native_names = {output.name: output.native_name for output in model.outputs}
        has_renamed_outputs = native_names.keys() != set(native_names.values())
        if y.shape[1] == 1 and has_renamed_outputs and set(y.iloc[:, 0].dropna()) <= native_names.keys():
            return np.array([native_names.get(label, first_output.native_name) for label in values])
        return values
    if first_output.outcome_error:
        raise RefitError("the scale of y is ambiguous", first_output.outcome_error)
    values = y.to_numpy(float, na_value=np.nan).reshape(values.shape)
    if not first_output.response or first_output.y_transform:
        return values
    values = invert_response(first_output.response, values, model.pre_link_predictions)
    if np.isnan(values[row_indices]).any():
        raise RefitError("response cannot be inverted to map y to the scale that was fitted")
    return values
