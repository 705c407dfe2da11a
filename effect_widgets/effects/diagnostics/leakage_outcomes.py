"""The rows and the forms of y against which every feature is tested for leakage."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.diagnostics.detector import CheckSkippedError, DetectorInput
from effect_widgets.models.outcomes.values import compute_outcomes_or_nan

_MIN_ROWS = 30
MIN_MINORITY_ROWS = 5
"""The rows that must differ from the most frequent outcome, so that a perfect match is beyond chance."""
_MIN_SAMPLE_ROWS = 10_000
_SAMPLED_MINORITY_ROWS = 100


class LeakageOutcomes(NamedTuple):
    """A sample of the rows that have a y and a positive weight."""

    row_indices: IntArray
    weights: FloatArray
    repeat_counts: FloatArray
    """The number of observations that each row represents."""
    group_codes: IntArray | None
    outcome_codes: IntArray
    """The index of each row's class, or of its y among the distinct values."""
    targets: dict[str, FloatArray]
    """The forms of y by their description, each of shape (columns, rows). Each class has a column."""
    class_labels: list[str]
    """If y is a class, the description of each column of the only target."""

    @property
    def is_binary(self) -> bool:
        return 0 < len(self.class_labels) <= 2

    def has_enough_rows(self, row_mask: BoolArray) -> bool:
        """Return whether y varies in enough of the rows of ``row_mask`` for a match to be beyond chance."""
        counts = np.bincount(self.outcome_codes, self.repeat_counts * row_mask)
        return bool(counts.sum() >= _MIN_ROWS and counts.sum() - counts.max() >= MIN_MINORITY_ROWS)


def collect_outcomes(detector_input: DetectorInput) -> LeakageOutcomes:
    """Collect y on the scale before any link. Raise ``CheckSkippedError`` if it is absent or hardly varies."""
    context = detector_input.context
    table = context.table
    y = compute_outcomes_or_nan(table, context.predictor.model, context.output, context.row_indices)
    if np.isnan(y).all():
        y = detector_input.outcomes  # This raises with the reason, if there is one.
    class_codes = _find_class_codes(context)
    is_multiclass = class_codes is not None
    if class_codes is not None:
        y = class_codes
    is_included = np.isfinite(y) & (context.weights.values > 0)
    if not is_included.any():
        raise CheckSkippedError("y has no finite values")
    sample_size = _choose_sample_size(y[is_included], len(y), is_multiclass)
    if sample_size < len(y):
        is_included &= np.isin(context.row_indices, context.sample_row_indices(sample_size))
    row_indices = context.row_indices[is_included]
    distinct_outcomes, outcome_codes = np.unique(y[is_included], return_inverse=True)
    targets: dict[str, FloatArray]
    if is_multiclass:
        targets = {"the class": 1.0 * np.equal.outer(np.arange(len(distinct_outcomes)), outcome_codes)}
        outputs = context.predictor.model.outputs
        class_labels = [f"being in class {outputs[int(code)].name}" for code in distinct_outcomes]
    elif len(distinct_outcomes) == 2:
        targets = {"y": 1.0 * outcome_codes[None]}
        class_labels = ["y"]
    else:
        targets = _build_numeric_targets(context, row_indices, y[is_included])
        class_labels = []
    repeat_counts = np.ones(len(row_indices))
    # The trials of a row have one proportion as their y, so they cannot confirm each other.
    if table.frequency_weights is not None and not table.weights_are_trials:
        repeat_counts = np.maximum(table.frequency_weights[row_indices], 1)
    groups = context.row_groups
    group_codes = None if groups is None or groups.are_time_blocks else groups.codes[row_indices]
    weights = context.weights.values[is_included]
    outcomes = LeakageOutcomes(row_indices, weights, repeat_counts, group_codes, outcome_codes, targets, class_labels)
    if not outcomes.has_enough_rows(weights > 0):
        raise CheckSkippedError(
            f"it needs {_MIN_ROWS} rows with a y, of which {MIN_MINORITY_ROWS} differ from the most frequent"
        )
    return outcomes


def _find_class_codes(context: EffectContext) -> FloatArray | None:
    """Return the index of each row's class among the outputs, or NaN. Return None unless there are over two classes."""
    model = context.predictor.model
    if len(model.outputs) <= 2 or model.pre_link_output_kind == "prediction":
        return None
    class_codes = np.full(len(context.row_indices), np.nan)
    for index, output in enumerate(model.outputs):
        indicator = np.nan_to_num(compute_outcomes_or_nan(context.table, model, output, context.row_indices))
        is_member = indicator != 0
        if (indicator[is_member] != 1).any() or not np.isnan(class_codes[is_member]).all():
            return None  # The outputs are fractions, or labels that do not exclude each other.
        class_codes[is_member] = index
    return class_codes


def _choose_sample_size(y: FloatArray, row_count: int, is_multiclass: bool) -> int:
    """Return a number of the ``row_count`` rows that holds enough of the rarest class, or of a mostly constant y."""
    if row_count <= _MIN_SAMPLE_ROWS:
        return row_count
    counts = np.unique(y, return_counts=True)[1]
    minority_count = int(counts.min() if is_multiclass else len(y) - counts.max())
    return max(_MIN_SAMPLE_ROWS, int(_SAMPLED_MINORITY_ROWS * row_count / max(minority_count, 1)))


def _build_numeric_targets(context: EffectContext, row_indices: IntArray, y: FloatArray) -> dict[str, FloatArray]:
    """Return ``y`` and its ranks, in which neither a long tail nor an outlier hides a monotone relation."""
    targets = {"y": y, "the ranks of y": pd.Series(y).rank().to_numpy()}
    exposure = context.table.exposure
    if exposure is not None:
        # A leak may follow the count, not the rate. Single precision restores the ties that the division broke.
        counts = (y * exposure[row_indices]).astype(np.float32)
        targets["the ranks of y before its division by the exposure"] = pd.Series(counts).rank().to_numpy()
    return {name: target[None] for name, target in targets.items()}
