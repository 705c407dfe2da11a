"""Decides what remains of a view when some of its calls fail."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from traceback import clear_frames

from effect_widgets.app.plan import AnyPlannedCall
from effect_widgets.app.result_cache import CachedResult
from effect_widgets.effects.curves.empty_profile import build_empty_profile
from effect_widgets.effects.curves.ice import FeatureSweep
from effect_widgets.explainer import Explainer
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ResultKey
from effect_widgets.plotting.views.view_data import REFIT_BAND
from effect_widgets.prediction.session import RESTART_ERRORS
from effect_widgets.results import Profile
from effect_widgets.settings import Settings, build_grid_from_settings

_CURVE_ROLES = (roles.ICE, roles.PROFILE, roles.PINNED_PROFILE, roles.WHAT_IF, roles.GROUPS, *roles.AVERAGES.values())
_MAIN_ROLES_BY_VIEW = {"effect": _CURVE_ROLES, "overview": (roles.SUMMARY,), "pairs": (roles.SURFACE,)}
"""A view with none of these results has nothing to draw."""
_AXIS_ROLES = (roles.ICE, roles.PROFILE, roles.PREDICTIONS)
"""When a call with one of these roles is not drawn, the plot needs it only for its axes."""


@contextmanager
def capture_error() -> Iterator[list[Exception]]:
    """Append the block's exception to the yielded list instead of raising it, unless it restarts the session."""
    errors: list[Exception] = []
    try:
        yield errors
    except RESTART_ERRORS:
        raise
    except Exception as error:
        clear_frames(error.__traceback__)  # The stack frames would keep whole batches alive.
        errors.append(error)


def is_displayed_call(call: AnyPlannedCall) -> bool:
    """Return whether the view would display the result of ``call``, as a mark or as text."""
    return call.is_drawn or call.role not in _AXIS_ROLES


def get_failure_key(entry: CachedResult) -> ResultKey:
    """Return the key of what the failed ``entry`` lacks: its whole result, or the refit band of its series."""
    call = entry.call
    if entry.result is None:
        return call.result_key
    return REFIT_BAND, call.model_name if call.key is None else call.key


def list_blocking_failures(settings: Settings, entries: Iterable[CachedResult]) -> list[CachedResult]:
    """Return the failed entries that leave the view without anything to draw, or [] if it can be drawn."""
    main_roles = _MAIN_ROLES_BY_VIEW[settings.view]
    main_entries = [entry for entry in entries if entry.call.is_drawn and entry.call.role in main_roles]
    if any(entry.result is not None for entry in main_entries):
        return []
    return main_entries


def replace_failed_profile(explainer: Explainer, settings: Settings, plan: Sequence[AnyPlannedCall]) -> Profile:
    """Return the selected row's profile without a curve. The axes and the row card need it if its call has failed."""
    arguments = next(call for call in plan if call.result_key == (roles.PROFILE, settings.model)).method_call.kwargs
    context = explainer.scope.create_context()
    feature = context.table.get_feature(settings.feature)
    sweep = FeatureSweep(
        feature,
        build_grid_from_settings(feature, settings),
        anchor=feature.encoding.encode_value(arguments["anchor"]) if "anchor" in arguments else None,
        slopes="slopes" in arguments,
        ratio="ratio" in arguments,
    )
    return build_empty_profile(context, sweep, settings.row)
