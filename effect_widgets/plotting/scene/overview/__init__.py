"""Builds the overview: a small plot for each feature, ranked and on a shared y axis."""

from effect_widgets.plotting.scene.overview.ranking import (
    Difference,
    FeatureRanking,
    NamedFinding,
    NamedResult,
    get_summary_score,
    resolve_rank_by,
)
from effect_widgets.plotting.scene.overview.tiles import Overview, OverviewTile, has_visible_heterogeneity

__all__ = [
    "Difference",
    "FeatureRanking",
    "NamedFinding",
    "NamedResult",
    "Overview",
    "OverviewTile",
    "get_summary_score",
    "has_visible_heterogeneity",
    "resolve_rank_by",
]
