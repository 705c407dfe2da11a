"""The default selection of features for a figure or a report."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets import progress
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.rankings.comparison.distances import resolve_feature_names
from effect_widgets.effects.rankings.comparison.outputs import IncomparableModelsError
from effect_widgets.explainer import Explainer

MAX_RANKING_ROWS = 20_000
_SCREENING_ROW_COUNT = 200
_MAX_UNSCREENED_CELLS = 400_000
"""The number of rows × features above which the features are always screened first."""
_SCREENING_MARGIN = 30
"""The number of features that pass the screening, in addition to the number requested."""


def resolve_features(explainers: list[Explainer], features: object) -> list[Hashable]:
    """Return the names in the argument ``features``, each from any of ``explainers``; or for None, all."""
    return resolve_feature_names([explainer.scope.table for explainer in explainers], features)


class ModelComparison(NamedTuple):
    """The comparison of the first of ``explainers`` with the others."""

    explainers: Mapping[Hashable, Explainer]
    frame: pd.DataFrame | None
    """The result of ``compare_models``, or None if the explainers cannot be compared."""
    note: str
    """What could not be compared, and why."""

    @property
    def shifted_features(self) -> list[Hashable]:
        """The features whose shift exceeds every distance, as after a change of units, with the largest first.

        There are none among the segments of one table, whose values are expected to differ.
        """
        scopes = [explainer.scope for explainer in self.explainers.values()]
        is_separate = any(scope.segment.is_separate_table or scope.table is not scopes[0].table for scope in scopes)
        if self.frame is None or "shift" not in self.frame or not is_separate:
            return []
        shifts = self.frame["shift"].sort_values(ascending=False, kind="stable")
        return list(shifts.index[shifts > np.nan_to_num(self.frame["distance"].max())])

    @property
    def differing_features(self) -> list[Hashable]:
        """The ``shifted_features``, then those with a positive distance, with the largest first."""
        if self.frame is None:
            return []
        return list(dict.fromkeys([*self.shifted_features, *self.frame.index[self.frame["distance"] > 0]]))

    @property
    def uncompared_features(self) -> list[Hashable]:
        """The features that have no distance."""
        if self.frame is None:
            return []
        return list(self.frame.index[self.frame["distance"].isna()])


def compare_explainers(explainers: Mapping[Hashable, Explainer], max_count: int) -> ModelComparison:
    """Compare the first of ``explainers`` with the others, on enough features to select ``max_count`` of them.

    A long table is sampled, and the features of a very wide table are first screened on a smaller sample.
    """
    first = next(iter(explainers.values()))
    screening_row_count = max(_MAX_UNSCREENED_CELLS // max(len(first.features), 1), _SCREENING_ROW_COUNT)
    row_count = min(max(explainer.n_rows for explainer in explainers.values()), MAX_RANKING_ROWS)
    candidate_count = max_count + _SCREENING_MARGIN
    if screening_row_count >= row_count or len(first.features) <= candidate_count:
        return compare_features(explainers, None)
    screening = compare_features(explainers, None, screening_row_count)
    if screening.frame is None:
        return screening
    return compare_features(explainers, select_differing_features(screening, candidate_count))


def compare_features(
    explainers: Mapping[Hashable, Explainer], names: list[Hashable] | None, row_count: int = MAX_RANKING_ROWS
) -> ModelComparison:
    """Compare the first of ``explainers`` with the others on the features ``names``, or on all."""
    samples = {name: explainer.sample(row_count) for name, explainer in explainers.items()}
    first_sample = samples.pop(next(iter(samples)))
    try:
        frame = first_sample.compare_models(samples, names)
    except IncomparableModelsError as error:
        return ModelComparison(explainers, None, str(error))
    return ModelComparison(explainers, frame, frame.attrs["note"])


def select_differing_features(comparison: ModelComparison, max_count: int) -> list[Hashable]:
    """Return the names of the ``max_count`` features that differ most. If fewer differ, the most important follow."""
    names = comparison.differing_features
    if len(names) < max_count:
        uncompared_names = comparison.uncompared_features
        top_names = select_top_features(list(comparison.explainers.values()), max_count + len(uncompared_names))
        names += [name for name in top_names if name not in names and name not in uncompared_names]
        names = names or top_names  # No feature could be compared.
    return names[:max_count]


def describe_selection(comparison: ModelComparison | None, selected_count: int, total_count: int) -> str:
    """Return a noun phrase for the features that ``select_differing_features`` or ``select_top_features`` returned."""
    differing_count = len(comparison.differing_features) if comparison else 0
    if not differing_count:
        return f"the {selected_count} most important of {total_count:,} features"
    if differing_count >= selected_count:
        return f"the {selected_count} of {total_count:,} features that differ most"
    return (
        f"the {differing_count} of {total_count:,} features with a difference, "
        f"and the {selected_count - differing_count} most important of the rest"
    )


def select_top_features(explainers: list[Explainer], max_count: int, has_cached_curves: bool = False) -> list[Hashable]:
    """Return the names of the ``max_count`` features with the highest importance in any of ``explainers``.

    A long table is sampled, and the features of a wide table are first screened on a small sample. With
    ``has_cached_curves``, as after ``diagnose_model``, that saves time only if the table is too large for the cache.
    """
    names = resolve_features(explainers, None)
    candidate_count = max_count + _SCREENING_MARGIN
    is_cached = has_cached_curves and len(names) * explainers[0].n_rows <= _MAX_UNSCREENED_CELLS
    if len(names) > candidate_count and not is_cached:
        names = _sort_by_score(explainers, names, _estimate_importance)[:candidate_count]
    return _sort_by_score(explainers, names, _compute_importance)[:max_count]


def _sort_by_score(
    explainers: list[Explainer], names: list[Hashable], compute_score: Callable[[Explainer, Feature], float]
) -> list[Hashable]:
    """Sort ``names`` by decreasing maximum of ``compute_score`` over samples of the ``explainers`` that have each."""
    samples = [explainer.sample(MAX_RANKING_ROWS).replace_scope(refits=None) for explainer in explainers]
    features_by_sample = {
        sample: {feature.name: feature for feature in sample.scope.table.features} for sample in samples
    }

    def compute_max_score(name: Hashable) -> float:
        return max(
            compute_score(sample, features[name]) for sample, features in features_by_sample.items() if name in features
        )

    scores = progress.map_with_progress(compute_max_score, names)
    return [names[index] for index in np.argsort(np.negative(scores), kind="stable")]


def _compute_importance(explainer: Explainer, feature: Feature) -> float:
    return explainer.summary(feature.name).importance


def _estimate_importance(explainer: Explainer, feature: Feature) -> float:
    """Estimate the importance from the PDP of a few rows. Those may lack a rare value, so all rows weight the curve."""
    summary = explainer.sample(_SCREENING_ROW_COUNT).summary(feature.name)
    curve = summary.curve
    row_indices = explainer.scope.segment.sample_row_indices(explainer.n_rows)
    encoded_values = feature.encoded_values[row_indices]
    effects = np.interp(encoded_values, curve.positions, curve.values)
    if curve.missing is not None:
        effects[np.isnan(encoded_values)] = curve.missing
    weights = explainer.scope.table.get_row_weights(row_indices) * np.isfinite(effects)
    if not weights.any():
        return summary.importance
    effects = np.where(weights > 0, effects, 0)
    variance = np.average((effects - np.average(effects, weights=weights)) ** 2, weights=weights)
    return max(summary.importance, float(np.sqrt(variance)))
