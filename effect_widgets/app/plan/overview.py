"""The plan of the overview: a tile for each feature."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import pandas as pd

from effect_widgets.app.plan.calls import ExplainerArgument, MethodCall, PlannedCall
from effect_widgets.app.plan.planner import Planner, Series
from effect_widgets.explainer import Explainer
from effect_widgets.plotting.scene.overview import (
    FeatureRanking,
    NamedResult,
    has_visible_heterogeneity,
    resolve_rank_by,
)
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ModelKey
from effect_widgets.results import Summary

_MAX_DISAGREEMENT_ROWS = 3_000
_MAX_DIAGNOSED_CALL_SECONDS = 0.1
"""A model whose fastest call takes longer, such as a web service, is diagnosed only for ``rank_by="findings"``."""


class OverviewPlanner(Planner):
    """Plans a summary of every feature, each model's findings, and further calls for the current page."""

    def plan_view(self) -> None:
        settings = self.settings
        summaries = self._plan_summaries()
        results: list[NamedResult] = [(None, summary) for summary in summaries]
        if settings.rank_by == "row":
            results += self._plan_sensitivities()
        elif settings.rank_by == "difference":
            results += self._plan_comparisons()
        results += [(name, self._plan_diagnosis(name)) for name in self._model_names]
        rank_by = settings.rank_by
        if rank_by != "row":  # The row's curves wait for their ranking, which precedes every draw.
            rank_by = resolve_rank_by(results, rank_by)
        summaries_by_feature = {summary.curve.feature: summary for summary in summaries}
        for feature_name in FeatureRanking(results, rank_by).get_page_features(settings.page):
            name = self.table.get_feature(feature_name).name
            if settings.row_profiles or rank_by == "row":
                self._plan_profiles(name)
            if rank_by == "row":
                plausibility_call = MethodCall.bind_arguments(Explainer.plausible, name, row=settings.row)
                self.add_call(roles.ROW_PLAUSIBILITY, plausibility_call, key=name)
            elif self._should_explain_heterogeneity(summaries_by_feature[name], summaries):
                disagreement_call = MethodCall.bind_arguments(Explainer.disagreement, name)
                self.add_ranking_call(roles.DISAGREEMENT, disagreement_call, _MAX_DISAGREEMENT_ROWS, name)

    @cached_property
    def _model_names(self) -> list[Hashable]:
        """The models that have a curve in the tiles."""
        return list(dict.fromkeys(series.model_name for series in self.drawn_series))

    def _should_explain_heterogeneity(self, summary: Summary, summaries: list[Summary]) -> bool:
        """Return whether to search the other features. It waits for enough rows, so that the page has settled."""
        has_enough_rows = self.sample_size >= min(self.scope.n_rows, _MAX_DISAGREEMENT_ROWS)
        return len(self.drawn_series) == 1 and has_enough_rows and has_visible_heterogeneity(summary, summaries)

    def _plan_summaries(self) -> list[Summary]:
        """Plan every feature's summaries, and return those that are cached.

        A feature's outputs are consecutive, so that each finds the predictions of the first in the cache.
        """
        method = "ale" if self.settings.rank_by == "ale" else None

        def add_summary(name: Hashable, series: Series) -> Summary | None:
            return self.add_sampled_call(
                roles.SUMMARY,
                MethodCall.bind_arguments(Explainer.summary, name, method=method),
                model_name=series.model_name,
                output_name=series.output_name,
                key=ModelKey(series.model_name, name) if len(self._model_names) > 1 else name,
                is_independent=True,
            )

        features = self.table.features
        summaries = [add_summary(feature.name, series) for feature in features for series in self.drawn_series]
        return [summary for summary in summaries if summary is not None]

    def _plan_sensitivities(self) -> list[NamedResult]:
        method_call = MethodCall.bind_arguments(Explainer.sensitivity, self.settings.row)
        return [
            (None, self.add_call(roles.SENSITIVITY, method_call, output_name=series.output_name))
            for series in self.output_series
        ]

    def _plan_comparisons(self) -> list[NamedResult]:
        """Compare each other model with the selected one in a call of its own, so that one failure leaves the rest."""
        results: list[NamedResult] = []
        for name in self._model_names:
            if name != self.settings.model:
                method_call = MethodCall.bind_arguments(Explainer.compare_models, ExplainerArgument(name))
                frame = self.add_sampled_call(roles.COMPARISON, method_call, key=name, is_independent=True)
                results.append((name, frame))
        return results

    def _plan_diagnosis(self, model_name: Hashable) -> pd.DataFrame | None:
        """Diagnose a model once the curves are final, or after their first draw if the order depends on it."""
        method_call = MethodCall.bind_arguments(Explainer.diagnose_model)
        call = PlannedCall(roles.FINDINGS, method_call, model_name, self.settings.output, model_name, stage="diagnosis")
        frame = self._get_cached_result(call)
        if self.settings.rank_by == "findings":
            self.calls.append(replace(call, stage="search"))
        elif frame is not None or not self._has_slow_calls(model_name):
            self.calls.append(call)
        return frame

    def _has_slow_calls(self, model_name: Hashable) -> bool:
        """Return False until the model has a summary, since one that cannot predict has no predictors to ask."""
        calls = (call for call in self.calls if call.role == roles.SUMMARY and call.model_name == model_name)
        if all(self._get_cached_result(call) is None for call in calls):
            return False
        return self.explainers[model_name].scope.get_predictors().call_overhead_seconds > _MAX_DIAGNOSED_CALL_SECONDS

    def _plan_profiles(self, feature_name: Hashable) -> None:
        method_call = MethodCall.bind_arguments(Explainer.ceteris_paribus, feature_name, self.settings.row)
        for series in self.output_series:
            self.add_call(roles.PROFILE, method_call, output_name=series.output_name, key=feature_name)
