"""Names the parts of a view whose calls have failed."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, cast

from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ModelKey, OutputKey, ResultKey, Role
from effect_widgets.plotting.views.series import format_series_name
from effect_widgets.plotting.views.view_data import REFIT_BAND, ViewData

_MAX_LISTED_PARTS = 8
_SERIES_PART_NAMES: dict[Role[object], str] = {
    **{role: METHOD_SPECS[role.name].label for role in (roles.PROFILE, roles.ICE, *roles.AVERAGES.values())},
    REFIT_BAND: "the refit band",
    roles.FINDINGS: "the check for faults",
    roles.COMPARISON: "the ranking by difference",
}
_TILE_PART_NAMES: dict[Role[object], str] = {
    roles.SUMMARY: "the plot",
    roles.PROFILE: "the row's curve",
    roles.ROW_PLAUSIBILITY: "the check for unrealistic values",
    roles.DISAGREEMENT: "the search for interactions",
}
_PART_NAMES: dict[Role[object], str] = {
    roles.WHAT_IF: "the what-if curve",
    roles.CONTRAST: "the comparison of the selected rows with the rest",
    roles.CROSSINGS: "the changes that cross the threshold",
    roles.SENSITIVITY: "the ranking for this row",
    roles.SURFACE: "the heat map",
    roles.PLAUSIBILITY: "the check for unrealistic rows",
    roles.ROW_PLAUSIBILITY: "the check for unrealistic rows",
    roles.VERDICT: "the check whether unrealistic rows change the PDP",
    roles.READING_PLAUSIBILITY: "the diagrams of why the curves differ",
    roles.REFERENCE_PREDICTIONS: "the check of correlated features",
    roles.CORRELATED_SUMMARY: "the check of correlated features",
}


class FailedParts(NamedTuple):
    """An error, and the names of the parts of a view that it left out."""

    error: Exception
    names_text: str


def group_failed_parts(view_data: ViewData | None) -> list[FailedParts]:
    """Group the final failures by the type of their error, in the order of the plan. Each group has its first error."""
    if view_data is None:
        return []
    keys_by_type: dict[type[Exception], list[ResultKey]] = {}
    for key, failure in view_data.failures.items():
        if failure.is_final and key[0] != roles.READING:  # A reading names its error where its value would be.
            keys_by_type.setdefault(type(failure.error), []).append(key)
    return [
        FailedParts(view_data.failures[keys[0]].error, _join_part_names(view_data, keys))
        for keys in keys_by_type.values()
    ]


def list_failure_sentences(view_data: ViewData | None) -> list[str]:
    """Name the failed parts for a shared file. An error's message may identify a row, so only its type is given."""
    return [
        f"Left out because of {type(error).__name__}: {names_text}."
        for error, names_text in group_failed_parts(view_data)
    ]


def format_postponed_parts(view_data: ViewData | None) -> str:
    """Name the parts that failed on an interim sample, and may succeed on more rows. Return "" if there are none."""
    if view_data is None:
        return ""
    keys = [key for key, failure in view_data.failures.items() if not failure.is_final and key[0] != roles.READING]
    return _join_part_names(view_data, keys)


def _join_part_names(view_data: ViewData, keys: Iterable[ResultKey]) -> str:
    names = list(dict.fromkeys(_format_part_name(view_data, *key) for key in keys))
    if len(names) > _MAX_LISTED_PARTS:
        names[_MAX_LISTED_PARTS - 1 :] = [f"and {len(names) - _MAX_LISTED_PARTS + 1:,} more"]
    return ", ".join(names)


def _format_part_name(view_data: ViewData, role: Role[object], key: Hashable) -> str:
    settings = view_data.settings
    if settings.view == "overview" and role in _TILE_PART_NAMES:
        if isinstance(key, ModelKey):
            return f"{_TILE_PART_NAMES[role]} of {key.feature_name} for {key.model_name}"
        if isinstance(key, OutputKey):
            return f"{_TILE_PART_NAMES[role]} of {key.base_key} for {key.output_name}"
        return f"{_TILE_PART_NAMES[role]} of {key}"
    if role in _SERIES_PART_NAMES:
        name = _SERIES_PART_NAMES[role]
        series_name = format_series_name(view_data, key)
        return f"{name} of {series_name}" if series_name else name
    if role == roles.PINNED_PROFILE:
        return f"the pinned {view_data.table.row_labels.format_display_name(cast('int', key))}"
    if role == roles.GROUPS:
        return _format_groups_name(view_data)
    if role == roles.RANKING:
        return "the ranking of pairs" if settings.view == "pairs" else "the ranking in Colour by"
    return _PART_NAMES.get(role, role.name)


def _format_groups_name(view_data: ViewData) -> str:
    settings = view_data.settings
    if settings.selection:
        return "the mean of the selected rows"
    if settings.regions:
        return "the regions"
    return f"the colouring by {settings.color_by}"
