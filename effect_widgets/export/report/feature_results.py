"""Computation of the results and plots for one feature of a report."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from effect_widgets.app.final_view import SharedResults, compute_final_view_data
from effect_widgets.app.plan import ExplainersByName
from effect_widgets.explainer import Explainer
from effect_widgets.notes import Note, NoteKind
from effect_widgets.plotting.views import captions, roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.ranking import MAX_RANKING_ROWS
from effect_widgets.results import Curve, Summary, Verdict
from effect_widgets.settings import Settings, freeze_settings, select_output

_MIN_DISPLAYED_GROUP_ROWS = 5
"""The mean outcome of fewer rows would nearly disclose an individual row's outcome."""
_MAX_ICE_LINES = 120
_FIT_BIN_COUNT = 10
# With these limits, checking a feature's monotonicity costs about as much as its other results.
_MONOTONICITY_POINTS_PER_ROW = 100
_MIN_MONOTONICITY_PREDICTIONS = 100_000


class MonotonicityRow(Protocol):
    """A row of the table from ``Explainer.monotonicity``."""

    direction: str
    share: float
    largest_break: float
    start: object
    stop: object
    pdp_break: float
    pdp_start: object
    pdp_stop: object
    tolerance: float


@dataclass(frozen=True, eq=False)
class ModelResults:
    """The results for one feature of one model."""

    summary: Summary
    verdict: Verdict
    monotonicity: MonotonicityRow | None
    """None for unordered categories."""
    monotonicity_note: str
    """What the check of monotonicity left out, or "" if nothing."""


@dataclass(frozen=True, eq=False)
class FeatureResults:
    """The results and plots for one feature of a report."""

    feature_name: Hashable
    results_by_model: dict[Hashable, ModelResults]
    """The results of each model in the plots."""
    effect_plot: EffectPlot
    fit_plot: EffectPlot | None
    """The mean predictions and mean outcomes, or None if there are no outcomes."""


def get_sampled_explainers(explainers: ExplainersByName, settings: Settings) -> dict[Hashable, Explainer]:
    """Return the plotted models' explainers, without refits, on the sample that a report's curves are computed from."""
    names = [settings.model] if settings.show_all_outputs else list(explainers)
    return {
        name: select_output(explainers[name], settings.output).sample(MAX_RANKING_ROWS).replace_scope(refits=None)
        for name in names
    }


def compute_feature_results(
    feature_name: Hashable,
    explainers: ExplainersByName,
    settings: Settings,
    includes_fit: bool,
    search_results: SharedResults,
) -> FeatureResults:
    """Compute one feature's results. ``search_results`` caches the crossings, which are the same for every feature."""
    samples = get_sampled_explainers(explainers, settings)
    feature_settings = _build_feature_settings(feature_name, samples[settings.model], settings)
    effect_settings = freeze_settings(feature_settings, observed=False)
    view_data = compute_final_view_data(effect_settings, explainers, MAX_RANKING_ROWS, search_results)
    search_results[:] = [(call, result) for call, result in search_results if call.stage == "search"]
    effect_plot = EffectPlot(view_data)
    results_by_model = {name: _compute_model_results(name, sample, effect_plot) for name, sample in samples.items()}
    if includes_fit:
        fit_plot = _compute_fit_plot(explainers, feature_settings)
    else:
        fit_plot = None
    return FeatureResults(feature_name, results_by_model, effect_plot, fit_plot)


def _compute_model_results(model_name: Hashable, explainer: Explainer, effect_plot: EffectPlot) -> ModelResults:
    feature_name = effect_plot.feature.name
    max_predictions = max(_MONOTONICITY_POINTS_PER_ROW * explainer.n_rows, _MIN_MONOTONICITY_PREDICTIONS)
    monotonicity = explainer.monotonicity(features=[feature_name], max_predictions=max_predictions)
    return ModelResults(
        summary=explainer.summary(feature_name),
        verdict=_compute_verdict(model_name, explainer, effect_plot),
        monotonicity=next(monotonicity.itertuples(), None),
        monotonicity_note=monotonicity.attrs["note"],
    )


def _compute_verdict(model_name: Hashable, explainer: Explainer, effect_plot: EffectPlot) -> Verdict:
    """Return the verdict, with a message that says where its numbers are not those of ``effect_plot``."""
    feature_name = effect_plot.feature.name
    if model_name == effect_plot.settings.model:
        verdict = effect_plot.view_data.get_result(roles.VERDICT) or explainer.verdict(feature_name)
        return replace(verdict, message=captions.format_verdict_message(effect_plot, verdict))
    verdict = explainer.verdict(feature_name)
    if verdict.departure is None or verdict.n_rows == explainer.n_rows:
        return verdict
    return replace(verdict, message=f"{verdict.message} These numbers are from a sample of {verdict.n_rows:,} rows.")


def _build_feature_settings(feature_name: Hashable, explainer: Explainer, settings: Settings) -> Settings:
    """Return the effect view settings for one feature. Only the selected feature keeps its grid and anchor value."""
    feature = explainer.scope.table.get_feature(feature_name)
    max_lines = min(settings.max_lines, _MAX_ICE_LINES)
    effect_settings = freeze_settings(settings, view="effect", why=False, at=None, max_lines=max_lines)
    if feature_name == settings.feature:
        return effect_settings
    if settings.anchor is None:
        anchor = None
    else:
        anchor = feature.encoding.decode_value(feature.first_encoded_value)
    if settings.color_by == feature_name:
        color_by = None
    else:
        color_by = settings.color_by
    return freeze_settings(effect_settings, feature=feature_name, anchor=anchor, grid=None, color_by=color_by)


def _compute_fit_plot(explainers: ExplainersByName, settings: Settings) -> EffectPlot | None:
    """Plot the M-plot and the mean outcomes. Return None if no group of outcomes is large enough to display."""
    explainers_without_refits = {name: explainer.replace_scope(refits=None) for name, explainer in explainers.items()}
    view_data = compute_final_view_data(_build_fit_settings(settings), explainers_without_refits)
    averages = {key: _remove_small_groups(curve) for key, curve in view_data.get_averages().items()}
    view_data = view_data.replace_averages(averages)
    if view_data.get_results_by_key(roles.AVERAGES["observed"]):
        return EffectPlot(view_data)
    return None


def _build_fit_settings(settings: Settings) -> Settings:
    return freeze_settings(
        settings,
        methods=("m_plot",),
        observed=True,
        grid_size=_FIT_BIN_COUNT,
        grid=None,
        anchor=None,
        slopes=False,
        ratio=False,
        color_by=None,
        regions=False,
        selection=(),
        zoom=False,
        plausibility=False,
        edits={},
        pinned=(),
        pinned_edits={},
        threshold=None,
        bands=False,
        refit_bands=False,
    )


def _remove_small_groups(curve: Curve) -> Curve | None:
    """Remove the points with fewer than ``_MIN_DISPLAYED_GROUP_ROWS`` rows. Return None if no point remains."""
    is_displayed = np.asarray(curve.counts) >= _MIN_DISPLAYED_GROUP_ROWS
    missing_row_count = len(np.asarray(curve.gap_rows))
    if missing_row_count >= _MIN_DISPLAYED_GROUP_ROWS:
        missing_mean = curve.missing
    else:
        missing_mean = None
    if is_displayed.all() and missing_mean == curve.missing:
        return curve
    if not is_displayed.any():
        return None
    point_arrays = {
        name: getattr(curve, name)[is_displayed] for name in ("positions", "values", "lower", "upper", "counts")
    }
    note = Note.create(NoteKind.SMALL_GROUPS_HIDDEN, min_row_count=_MIN_DISPLAYED_GROUP_ROWS)
    return replace(
        curve,
        **point_arrays,
        encoded_edges=curve.encoded_edges if is_displayed.all() else None,
        missing=missing_mean,
        structured_notes=(*curve.structured_notes, note),
    )
