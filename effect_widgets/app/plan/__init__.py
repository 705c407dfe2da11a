"""The plan: the public ``Explainer`` calls that a view's settings translate to.

The widget runs these calls, ``code()`` prints them, and the CSV and the report use their results.
"""

from effect_widgets.app.plan.calls import (
    AnyPlannedCall,
    ExplainerArgument,
    ExplainersByName,
    MethodCall,
    PlannedCall,
    PlanStage,
    ResultLookup,
)
from effect_widgets.app.plan.effect import EffectPlanner
from effect_widgets.app.plan.overview import OverviewPlanner
from effect_widgets.app.plan.pairs import PairsPlanner
from effect_widgets.app.plan.planner import REFIT_BAND_ROLES, Planner
from effect_widgets.settings import Settings

__all__ = [
    "REFIT_BAND_ROLES",
    "AnyPlannedCall",
    "ExplainerArgument",
    "ExplainersByName",
    "MethodCall",
    "PlanStage",
    "PlannedCall",
    "ResultLookup",
    "build_plan",
]

_PLANNERS: dict[str, type[Planner]] = {"effect": EffectPlanner, "overview": OverviewPlanner, "pairs": PairsPlanner}


def build_plan(
    settings: Settings,
    explainers: ExplainersByName,
    sample_size: int,
    ranking_sample_size: int,
    get_cached_result: ResultLookup,
) -> list[AnyPlannedCall]:
    """Return the calls for a view on ``sample_size`` rows, with its rankings on ``ranking_sample_size``.

    Some calls depend on the results of others, so the plan grows as ``get_cached_result`` returns more.
    """
    planner = _PLANNERS[settings.view](settings, explainers, sample_size, ranking_sample_size, get_cached_result)
    planner.plan_view()
    return planner.calls
