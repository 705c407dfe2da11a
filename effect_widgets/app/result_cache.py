"""The results that a view keeps from one job to the next."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from effect_widgets.app.plan import AnyPlannedCall, ExplainersByName, PlannedCall, PlanStage
from effect_widgets.plotting.views.roles import ResultKey
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.prediction.change_detection import ProbeSet
from effect_widgets.settings import Settings


@dataclass(frozen=True, eq=False)
class CachedResult:
    """The result of a call, with the data that tells whether it is still valid."""

    call: AnyPlannedCall
    result: object
    """None if the call has failed."""
    version_tokens: list[object]
    """The version of each of ``call.model_names``."""
    fast_engine_count: int
    probes: ProbeSet
    error: Exception | None = None
    """What the call raised. If there is a result too, only its refit band has failed."""


class DisplayedVersion(NamedTuple):
    """The settings and model versions that the displayed plot was computed for."""

    settings: Settings
    version_tokens: dict[Hashable, object]


@dataclass
class ViewResultCache:
    """The results of one view. Only the scheduler's worker thread modifies it."""

    entries: dict[ResultKey, CachedResult] = field(default_factory=dict)
    sample_sizes: dict[PlanStage, int] = field(default_factory=dict)
    view_data: ViewData | None = None
    """The data of the displayed plot."""
    displayed_version: DisplayedVersion | None = None
    failed_tokens: dict[Hashable, object] = field(default_factory=dict)
    """The versions of the models for which the last job drew nothing. None for a model that could not predict."""

    def has_model_changed(self, explainers: ExplainersByName) -> bool:
        """Return whether any model is known to have changed since the view was drawn or has failed."""
        displayed_tokens = self.displayed_version.version_tokens if self.displayed_version else {}
        return not _are_tokens_current(displayed_tokens | self.failed_tokens, explainers)

    def is_stale(self, settings: Settings | None, explainers: ExplainersByName) -> bool:
        """Return whether the displayed plot is for other ``settings``, or for an earlier version of a model."""
        version = self.displayed_version
        if version is None:
            return False
        return version.settings != settings or not _are_tokens_current(version.version_tokens, explainers)

    def mark_failed(self, version_tokens: dict[Hashable, object]) -> None:
        """Record that nothing is displayed for these versions of the models. The next job repeats the failed calls."""
        self.entries = {key: entry for key, entry in self.entries.items() if entry.error is None}
        self.view_data = None
        self.displayed_version = None
        self.failed_tokens = version_tokens

    def get_error(self, call: AnyPlannedCall) -> Exception | None:
        """Return the error of an equal call on at least as many rows, if that call has left no result."""
        entry = self.get_entry(call)
        if entry is None or entry.result is not None or entry.call.sample_size < call.sample_size:
            return None
        return entry.error

    def get_entry(self, call: AnyPlannedCall) -> CachedResult | None:
        """Return the entry of an equal call. Unless ``call`` is independent, the sample sizes must match too."""
        entry = self.entries.get(call.result_key)
        if entry is None or entry.call != call:
            return None
        if call.is_independent or entry.call.sample_size == call.sample_size:
            return entry
        return None

    def get_result[T](self, call: PlannedCall[T]) -> T | None:
        """Return the cached result of ``call``, or None."""
        entry = self.get_entry(call)
        return None if entry is None else cast("T", entry.result)

    def collect_probes(self) -> ProbeSet:
        """Return the probes of the predictions behind all the entries."""
        return {key: probe for entry in self.entries.values() for key, probe in entry.probes.items()}


def _are_tokens_current(version_tokens: dict[Hashable, object], explainers: ExplainersByName) -> bool:
    return all(explainers[name].scope.is_version_current(token) for name, token in version_tokens.items())
