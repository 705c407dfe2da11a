"""Orders the features of the overview, and collects the findings and differences of each."""

import heapq
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from effect_widgets.results import Summary
from effect_widgets.results.findings import Finding, FindingKind, read_findings
from effect_widgets.settings import FEATURES_PER_PAGE

type NamedResult = tuple[Hashable, object]
"""A result with the name of its model, or with None."""

RANKING_METHODS = {"row": "sensitivity(row)", "findings": "diagnose_model()", "difference": "compare_models(other)"}
"""For each value of ``rank_by`` that needs a frame besides the summaries, the call that returns it."""
_IDENTIFYING_COLUMNS = {"row": "width", "findings": "message", "difference": "distance"}
_KIND_ORDER = get_args(FindingKind.__value__)


class NamedFinding(NamedTuple):
    """A finding of one model."""

    model_name: Hashable
    finding: Finding


class Difference(NamedTuple):
    """A record of ``Explainer.compare_models``. ``model_name`` is the name of its argument."""

    model_name: Hashable
    distance: float
    x: Hashable
    """NaN for the missing point, and None if the models do not differ or were not compared."""
    difference: float


def get_summary_score(summary: Summary, rank_by: str) -> float:
    if rank_by == "heterogeneity":
        return summary.heterogeneity
    return summary.importance


def resolve_rank_by(named_results: Sequence[NamedResult], rank_by: str) -> str:
    """Return ``rank_by``, or "pdp" if it needs a frame that ``named_results`` lacks."""
    if rank_by in RANKING_METHODS and not _select_frames(named_results, rank_by):
        return "pdp"
    return rank_by


class FeatureRanking:
    """The order of the features that have a summary among ``named_results``."""

    def __init__(self, named_results: Sequence[NamedResult], rank_by: str) -> None:
        self.rank_by = rank_by
        self.findings = _merge_findings(_select_frames(named_results, "findings"))
        """Most serious first. Some may be about a column that has no summary."""
        self.findings_by_feature: dict[Hashable, list[NamedFinding]] = {}
        for named_finding in self.findings:
            self.findings_by_feature.setdefault(named_finding.finding.feature, []).append(named_finding)
        self.differences_by_feature = _find_largest_differences(_select_frames(named_results, "difference"))
        self.scores_by_feature = self._compute_scores(named_results)
        self.ranked_features = self._sort_features()

    def get_page_features(self, page: int) -> list[Hashable]:
        return self.ranked_features[page * FEATURES_PER_PAGE :][:FEATURES_PER_PAGE]

    def _compute_scores(self, named_results: Sequence[NamedResult]) -> dict[Hashable, float]:
        """Return each feature's largest score over the series. It is NaN for a feature that was not compared."""
        sensitivities = [frame for _, frame in _select_frames(named_results, "row")]
        scores_by_feature: dict[Hashable, list[float]] = {}
        for summary in (result for _, result in named_results if isinstance(result, Summary)):
            name = summary.curve.feature
            if self.rank_by == "row":
                scores = [frame["width"][name] for frame in sensitivities if name in frame.index]
            elif self.rank_by == "difference":
                difference = self.differences_by_feature.get(name)
                scores = [difference.distance if difference else np.nan]
            else:
                scores = [get_summary_score(summary, self.rank_by)]
            scores_by_feature.setdefault(name, []).extend(scores)
        return {name: float(np.fmax.reduce(scores)) for name, scores in scores_by_feature.items() if scores}

    def _sort_features(self) -> list[Hashable]:
        scores = self.scores_by_feature
        names = sorted(scores, key=lambda name: _get_descending_key(scores[name]))
        if self.rank_by != "findings":
            return names
        marked_names = [name for name in self.findings_by_feature if name in scores]
        return list(dict.fromkeys([*marked_names, *names]))


def _get_descending_key(score: float) -> float:
    return np.inf if np.isnan(score) else -score


def _select_frames(named_results: Iterable[NamedResult], rank_by: str) -> list[tuple[Hashable, pd.DataFrame]]:
    """Return the frames from the method ``RANKING_METHODS[rank_by]``."""
    column = _IDENTIFYING_COLUMNS[rank_by]
    return [(name, result) for name, result in named_results if isinstance(result, pd.DataFrame) and column in result]


def _merge_findings(named_frames: Iterable[tuple[Hashable, pd.DataFrame]]) -> list[NamedFinding]:
    """Merge the findings of several models by kind and size. Those of one model keep their order."""
    lists = [[NamedFinding(name, finding) for finding in read_findings(frame)] for name, frame in named_frames]
    return list(heapq.merge(*lists, key=lambda item: (_KIND_ORDER.index(item.finding.kind), -item.finding.size)))


def _find_largest_differences(named_frames: Iterable[tuple[Hashable, pd.DataFrame]]) -> dict[Hashable, Difference]:
    differences_by_feature: dict[Hashable, list[Difference]] = {}
    for name, frame in named_frames:
        # A comparison with several explainers names them itself.
        model_names = frame["other"] if "other" in frame else [name] * len(frame)
        records = zip(frame.index, model_names, frame["distance"], frame["x"], frame["difference"], strict=True)
        for feature_name, model_name, distance, x, difference in records:
            location = np.nan if x is None and distance > 0 else x
            record = Difference(model_name, float(distance), location, float(difference))
            differences_by_feature.setdefault(feature_name, []).append(record)
    return {
        feature_name: min(differences, key=lambda item: _get_descending_key(item.distance))
        for feature_name, differences in differences_by_feature.items()
    }
