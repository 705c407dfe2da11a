"""The ranking of features by how far the PDPs of two or more explainers differ."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.rankings.comparison.outputs import IncomparableModelsError, validate_same_output
from effect_widgets.effects.rankings.comparison.pdp_values import compute_pdp_at_values
from effect_widgets.effects.rankings.comparison.pooled_values import (
    IncomparableFeatureError,
    PooledValues,
    pool_values,
)
from effect_widgets.effects.rankings.importance import clip_rounding_error
from effect_widgets.effects.scope import ExplainerScope
from effect_widgets.results.noted_frame import NotedFrame
from effect_widgets.validation import coerce_to_tuple, format_list


class _FeatureComparison(NamedTuple):
    """The comparison of one feature between two explainers."""

    distance: float = np.nan
    x: Any = None
    difference: float = np.nan
    shift: float = np.nan
    has_different_values: bool = False
    note: str = ""


def compare_models(scope: ExplainerScope, others: object, features: object) -> pd.DataFrame:
    """Build the frame of ``Explainer.compare_models``. ``others`` is its argument ``other``."""
    scopes_by_key = _resolve_scopes(others)
    for other_scope in scopes_by_key.values():
        validate_same_output(scope, other_scope)
        _validate_common_features(scope.table, other_scope.table)
    names = resolve_feature_names([scope.table, *(other.table for other in scopes_by_key.values())], features)

    def compare_features(context: EffectContext) -> list[list[_FeatureComparison]]:
        other_contexts = [other.create_context(context.session) for other in scopes_by_key.values()]
        return progress.map_with_progress(
            lambda name: progress.map_with_progress(partial(_compare_feature, name, context), other_contexts), names
        )

    comparisons = scope.run_effect(compare_features)
    frame = _build_frame(names, list(scopes_by_key), comparisons)
    if not isinstance(others, Mapping | Sequence):
        del frame["other"]
    notes = [comparison.note for feature_comparisons in comparisons for comparison in feature_comparisons]
    frame.attrs["note"] = " ".join(dict.fromkeys(filter(None, [_format_shift_note(frame), *notes])))
    return frame


def _resolve_scopes(others: object) -> dict[Hashable, ExplainerScope]:
    """Return the scope of each explainer in ``others``, by its key or index."""
    explainers: dict[Hashable, Any] = {None: others}
    if isinstance(others, Mapping):
        explainers = dict(others)
    elif isinstance(others, list | tuple):
        explainers = dict(enumerate(others))
    if not explainers:
        raise ValueError("other is empty. Pass at least one Explainer.")
    for explainer in explainers.values():
        if not isinstance(getattr(explainer, "scope", None), ExplainerScope):
            raise TypeError(
                f"other must be an Explainer, or a list or dict of them; got {type(explainer).__name__}. "
                "For a model, pass Explainer(model, X)."
            )
    return {key: explainer.scope for key, explainer in explainers.items()}


def resolve_feature_names(tables: list[Table], features: object) -> list[Hashable]:
    """Return the names in the argument ``features``, each from any of ``tables``; or for None, all their features."""
    if features is None:
        return list(dict.fromkeys(feature.name for table in tables for feature in table.features))
    names = (features,)
    if not any(table.is_binning_name(features) for table in tables):
        names = coerce_to_tuple("features", features)
    if not names:
        raise ValueError("features is empty. Name at least one, or omit it to use all.")
    owners = [next((table for table in tables if table.has_name(name)), tables[0]) for name in names]
    return list(dict.fromkeys(table.get_feature(name).name for table, name in zip(owners, names, strict=True)))


def _validate_common_features(first: Table, other: Table) -> None:
    if not any(other.has_name(feature.name) for feature in first.features):
        raise IncomparableModelsError(
            f"The Explainers have no feature in common: one has {format_list(first.column_names)}, and the other has "
            f"{format_list(other.column_names)}. Rename the columns, or pass feature_names= with an array."
        )


def _compare_feature(name: Hashable, first: EffectContext, other: EffectContext) -> _FeatureComparison:
    try:
        pooled = pool_values(first, other, name)
    except IncomparableFeatureError as error:
        return _FeatureComparison(note=f"{name!r} was not compared: {error}.")
    if pooled.first_feature is None and pooled.other_feature is None:  # Only a third explainer has it.
        return _FeatureComparison(distance=0.0, difference=0.0)
    with progress.track_subtask(0, 0.5):
        first_pdp = _compute_pdp_or_zeros(first, pooled.first_feature, pooled.first_encoded)
    with progress.track_subtask(0.5, 0.5):
        other_pdp = _compute_pdp_or_zeros(other, pooled.other_feature, pooled.other_encoded)
    comparison = _compute_distance(pooled, first_pdp, other_pdp)
    if pooled.first_feature is None or pooled.other_feature is None:
        return comparison._replace(note=f"Only one table has {name!r}, so the other model's PDP of it is flat.")
    comparison = comparison._replace(note=_format_omission_note(name, pooled, np.isnan(other_pdp - first_pdp)))
    if pooled.has_equal_distributions:
        return comparison._replace(shift=0.0)
    return comparison._replace(shift=_compute_shift(pooled, first_pdp, other_pdp), has_different_values=True)


def _compute_distance(pooled: PooledValues, first_pdp: FloatArray, other_pdp: FloatArray) -> _FeatureComparison:
    """Compute ``distance``, ``x`` and ``difference`` from the values at which both PDPs are defined."""
    differences = other_pdp - first_pdp
    indices = np.flatnonzero(~np.isnan(differences))
    if not len(indices):
        return _FeatureComparison()
    weights = pooled.weights[indices]
    centered = differences[indices] - np.average(differences[indices], weights=weights)
    deviation = np.sqrt(np.average(centered**2, weights=weights))
    distance = clip_rounding_error(deviation, np.r_[first_pdp[indices], other_pdp[indices]])
    if not distance:
        return _FeatureComparison(distance=0.0, difference=0.0)
    largest_index = np.abs(centered).argmax()
    return _FeatureComparison(distance, pooled.decode_value(indices[largest_index]), centered[largest_index])


def _compute_pdp_or_zeros(context: EffectContext, feature: Feature | None, values: FloatArray) -> FloatArray:
    if feature is None:
        return np.zeros(len(values))
    return compute_pdp_at_values(context, feature, values)


def _compute_shift(pooled: PooledValues, first_pdp: FloatArray, other_pdp: FloatArray) -> float:
    """Return the Wasserstein distance between the distributions of the first PDP over each explainer's rows.

    Where the first PDP is undefined, as at a new category, the other one replaces it, without their mean difference.
    """
    from scipy.stats import wasserstein_distance

    differences = other_pdp - first_pdp
    is_shared = ~np.isnan(differences)
    offset = np.average(differences[is_shared], weights=pooled.weights[is_shared]) if is_shared.any() else 0.0
    effects = np.where(np.isnan(first_pdp), other_pdp - offset, first_pdp)
    is_defined = ~np.isnan(effects)
    is_first = is_defined & pooled.is_from_first
    is_other = is_defined & ~pooled.is_from_first
    if not is_first.any() or not is_other.any():
        return np.nan
    weights = pooled.weights
    shift = wasserstein_distance(effects[is_first], effects[is_other], weights[is_first], weights[is_other])
    return clip_rounding_error(shift, effects[is_defined])


def _build_frame(
    names: list[Hashable], keys: list[Hashable], comparisons: list[list[_FeatureComparison]]
) -> pd.DataFrame:
    """Build the frame from each feature's comparison with the largest distance, and from its largest shift."""
    distances = np.array([[comparison.distance for comparison in row] for row in comparisons])
    key_indices = np.nan_to_num(distances, nan=-1).argmax(axis=1)
    selected = [row[key_index] for row, key_index in zip(comparisons, key_indices, strict=True)]
    index = pd.Index(names, name="feature", tupleize_cols=False)
    frame = pd.DataFrame(
        {
            "distance": [comparison.distance for comparison in selected],
            "x": pd.Series([comparison.x for comparison in selected], index, dtype=object),
            "difference": [comparison.difference for comparison in selected],
            "other": pd.Series([keys[key_index] for key_index in key_indices], index, dtype=object),
        },
        index,
    )
    if any(comparison.has_different_values for row in comparisons for comparison in row):
        frame["shift"] = np.fmax.reduce([[comparison.shift for comparison in row] for row in comparisons], axis=1)
    return NotedFrame(frame.sort_values("distance", ascending=False, kind="stable"))


def _format_omission_note(name: Hashable, pooled: PooledValues, is_omitted: BoolArray) -> str:
    if not is_omitted.any():
        return ""
    fraction = pooled.weights[is_omitted].sum() / pooled.weights.sum()
    example = pooled.decode_value(int((pooled.weights * is_omitted).argmax()))
    example_text = "missing" if example is None else repr(example)
    return (
        f"{name!r} was not compared on {format_number(float(f'{100 * fraction:.2g}'))}% of the rows, at values such "
        f"as {example_text}: only one table has that category, or one model cannot predict there."
    )


def _format_shift_note(frame: pd.DataFrame) -> str:
    """Name the feature whose values changed the predictions more than any difference between the PDPs did."""
    if "shift" not in frame or not frame["shift"].max() > np.nan_to_num(frame["distance"].max()):
        return ""
    return (
        f"The values of {frame['shift'].idxmax()!r} differ between the two sets of rows, which shifts its effect by "
        f"{format_number(frame['shift'].max())}, more than any distance. If that is unexpected, check its units and "
        "coding."
    )
