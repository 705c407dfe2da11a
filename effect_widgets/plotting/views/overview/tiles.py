"""Converts the data of the overview to its tiles, and describes tiles that have several curves."""

from collections.abc import Hashable

import pandas as pd

from effect_widgets.plotting.scene.overview import Overview, get_summary_score, resolve_rank_by
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ModelKey, Role
from effect_widgets.plotting.views.series import get_output_name
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import RANK_BY_LABELS

_SCORE_TOLERANCE = 1e-3
"""Scores that differ by less than this fraction of the top feature's are treated as equal."""


def build_overview(view_data: ViewData) -> Overview:
    """Build the tiles. They are ranked by PDP while the frame that ``rank_by`` needs is pending or has failed."""
    settings = view_data.settings
    results = list(view_data.results.values())
    names = [_get_model_name(view_data, *result_key) for result_key in view_data.results]
    rank_by = resolve_rank_by(list(zip(names, results, strict=True)), settings.rank_by)
    return Overview(results, rank_by, settings.page, settings.threshold, names)


def _get_model_name(view_data: ViewData, role: Role[object], key: Hashable) -> Hashable:
    """Return the name of the model that a result belongs to, or None if the tiles have only one model."""
    if not view_data.draws_several_models:
        return None
    if isinstance(key, ModelKey):
        return key.model_name
    return key if role in (roles.FINDINGS, roles.COMPARISON) else view_data.settings.model


def find_top_sensitivity(view_data: ViewData, feature_name: Hashable) -> tuple[Hashable, pd.DataFrame]:
    """Return the output that ``feature_name`` moves most for the selected row, and that output's sensitivity table."""
    tables = view_data.get_results_by_key(roles.SENSITIVITY)
    key = max(tables, key=lambda key: tables[key]["width"][feature_name])
    return get_output_name(view_data.settings, key), tables[key]


def find_top_series_name(overview: Overview, feature_name: Hashable, rank_by: str) -> str:
    """Return the series whose score ranks ``feature_name``, or "" if several nearly share it, as two classes do."""
    summaries = overview.summaries_by_feature[feature_name]
    scores = overview.scores_by_feature
    min_score = scores[feature_name] - _SCORE_TOLERANCE * max(scores.values())
    names = [name for name, summary in summaries.items() if get_summary_score(summary, rank_by) >= min_score]
    return names[0] if len(names) == 1 else ""


def describe_series_tiles(view_data: ViewData, overview: Overview) -> list[str]:
    """Return the caption parts that explain the curves and the scores of tiles with several models or outputs."""
    rank_by = overview.ranking.rank_by
    method_label = RANK_BY_LABELS["ale" if rank_by == "ale" else "pdp"]
    parts = [f"{method_label} of {overview.output_label}, in a colour for each entry of the legend"]
    profiles = list(view_data.get_results_by_key(roles.PROFILE).values())
    if profiles:
        subject = "curve is that" if view_data.draws_several_models else "curves are those"
        parts.append(f"the thick {subject} of {profiles[0].row_name}")
    if rank_by == "row":
        subject = "it" if view_data.draws_several_models else "any one of them"
        parts.append(f"the number is the most that realistic values move {subject}; other values are dashed")
    elif rank_by == "difference":
        subject = "the" if len(view_data.row_counts_by_model) == 2 else "the largest"
        parts.append(f"the number is {subject} standard deviation of the difference from {view_data.settings.model}")
        parts.append("the dashed line is where the difference is furthest from its mean")
    elif rank_by == "heterogeneity":
        parts.append("the number is how far the rows' curves differ, for the one where they differ most")
    else:
        parts.append(f"the number is the largest of the {method_label}s' standard deviations over the data")
    return parts
