"""Describes the selected rows, of which the displayed segment may have some or none."""

import pandas as pd

from effect_widgets.plotting.views.view_data import ViewData


def has_comparison(contrast: pd.DataFrame) -> bool:
    """Return whether ``contrast`` had both selected and other rows to compare."""
    return bool(contrast.attrs["n_inside"] and contrast.attrs["n_outside"])


def format_other_rows(view_data: ViewData) -> str:
    """Name the rows that the selected ones are compared with."""
    if view_data.has_segments:
        return f"the rest of {_format_segment_name(view_data)}"
    return "the rest"


def format_selection_count(view_data: ViewData, contrast: pd.DataFrame) -> str:
    """State how many rows are selected, how many of them the curves use, and why nothing is compared if so."""
    selected_count = len(view_data.settings.selection)
    used_count = contrast.attrs["n_inside"]
    text = f"{selected_count:,} {'row' if selected_count == 1 else 'rows'} selected"
    conditions = []
    if view_data.has_segments:
        conditions.append(f"in {_format_segment_name(view_data)}")
    if view_data.table.weights is not None:
        conditions.append("with a positive weight")
    condition = " ".join(conditions)
    if not used_count:
        return f"{text}, none {condition}, so the selection has no curve here."
    if used_count < selected_count:
        text += f", {used_count:,} of them {condition}"
    if not contrast.attrs["n_outside"]:
        return f"{text}. There are no other rows {condition}".rstrip() + " to compare with."
    return f"{text}."


def _format_segment_name(view_data: ViewData) -> str:
    model_name = view_data.settings.model
    return "this segment" if model_name is None else str(model_name)
