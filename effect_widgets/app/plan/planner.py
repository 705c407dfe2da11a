"""The base class of the planners, one for each view."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Unpack

from effect_widgets.app.plan.calls import (
    AnyPlannedCall,
    CallOptions,
    ExplainersByName,
    MethodCall,
    PlannedCall,
    ResultLookup,
)
from effect_widgets.data.features.feature import Feature
from effect_widgets.explainer import Explainer
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import OutputKey, Role
from effect_widgets.settings import Settings

REFIT_BAND_ROLES: frozenset[Role[object]] = frozenset(
    [
        roles.GROUPS,
        roles.SURFACE,
        *(role for method, role in roles.AVERAGES.items() if not METHOD_SPECS[method].uses_outcomes),
    ]
)
"""The roles whose bands can come from refits."""


class Series(NamedTuple):
    """The model or segment, and the output, of curves that share a color."""

    model_name: Hashable
    output_name: Hashable


def build_grid_argument(feature: Feature, size: int, spacing: str) -> int | MethodCall[object]:
    """Return the simplest value of a method's ``grid`` that gives ``size`` points with this ``spacing``."""
    if spacing == "even" or (spacing == "auto" and feature.encoding.tail_statistics.central_range is None):
        return size
    return MethodCall.bind_arguments(Explainer.grid, feature.name, size, spacing=spacing)


class Planner(ABC):
    """Collects the calls of one view. Each ``add_`` method returns the call's result if that is cached."""

    def __init__(
        self,
        settings: Settings,
        explainers: ExplainersByName,
        sample_size: int,
        ranking_sample_size: int,
        get_cached_result: ResultLookup,
    ) -> None:
        self.settings = settings
        self.explainers = explainers
        self.sample_size = sample_size
        self.scope = explainers[settings.model].scope
        if settings.output is not None:  # The settings have validated it, which would read the model's state again.
            self.scope = replace(self.scope, output_name=settings.output)
        self.table = self.scope.table
        self.feature = self.table.get_feature(settings.feature)
        self.calls: list[AnyPlannedCall] = []
        self._ranking_sample_size = ranking_sample_size
        self._get_cached_result = get_cached_result

    @cached_property
    def output_series(self) -> list[Series]:
        """The selected model's series: one for each output with ``show_all_outputs``, or else the selected one."""
        settings = self.settings
        if settings.show_all_outputs:
            return [Series(settings.model, output.name) for output in self.scope.outputs]
        return [Series(settings.model, settings.output)]

    @cached_property
    def drawn_series(self) -> list[Series]:
        """Every model, or every output of the selected one. Color cannot represent both."""
        if self.settings.show_all_outputs:
            return self.output_series
        return [Series(model_name, self.settings.output) for model_name in self.explainers]

    @abstractmethod
    def plan_view(self) -> None:
        """Add the view's calls to ``calls``."""

    def add_call[T](self, role: Role[T], method_call: MethodCall[T], **options: Unpack[CallOptions]) -> T | None:
        """Add a call, by default for the selected model and output. Another output's key becomes an ``OutputKey``."""
        options.setdefault("model_name", self.settings.model)
        output_name = options.setdefault("output_name", self.settings.output)
        if output_name != self.settings.output:
            options["key"] = OutputKey(output_name, options.get("key"))
        call = PlannedCall(role, method_call, **options)
        self.calls.append(call)
        return self._get_cached_result(call)

    def add_sampled_call[T](
        self, role: Role[T], method_call: MethodCall[T], **options: Unpack[CallOptions]
    ) -> T | None:
        """Add a call that is repeated on samples of increasing size."""
        scope = self.explainers[options.get("model_name", self.settings.model)].scope
        options["has_refit_band"] = scope.refits is not None and role in REFIT_BAND_ROLES
        options["stage"] = "curves"
        options["shares_predictions"] = self.settings.show_all_outputs and role != roles.SURFACE
        options.setdefault("sample_size", self.sample_size)
        return self.add_call(role, method_call, **options)

    def add_ranking_call[T](
        self, role: Role[T], method_call: MethodCall[T], max_rows: int, key: Hashable = None
    ) -> T | None:
        """Add a call that is not drawn, and that is refined on its own up to ``max_rows`` rows."""
        sample_size = min(self._ranking_sample_size, max_rows)
        return self.add_call(
            role, method_call, key=key, sample_size=sample_size, stage="ranking", is_drawn=False, is_independent=True
        )
