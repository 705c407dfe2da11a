"""The options of the widget: their declarations and validators, and the values derived from them."""

from effect_widgets.settings.constants import (
    DEFAULT_MAX_LINES,
    FEATURES_PER_PAGE,
    GO_TO_LABELS,
    MAX_PINNED_ROWS,
    MAX_SERIES_COUNT,
    RANK_BY_LABELS,
)
from effect_widgets.settings.declarations import (
    DISPLAY_OPTION_NAMES,
    OPTIONS,
    Settings,
    freeze_settings,
    list_options_invalidating,
)
from effect_widgets.settings.derived_values import (
    build_bin_arguments,
    build_grid_from_settings,
    get_encoded_reading_value,
    get_encoded_requested_value,
    get_encoded_row_value,
    should_draw_slopes,
    should_list_color_features,
)
from effect_widgets.settings.opened_tile import OpenedTile
from effect_widgets.settings.outputs import get_displayed_explainer, get_displayed_output, select_output
from effect_widgets.settings.partial_selection import PartialSelection
from effect_widgets.settings.refits import find_training_explainer_name, get_refits_for_bands, list_refit_refusals
from effect_widgets.settings.trait_types import BooleanOption

__all__ = [
    "DEFAULT_MAX_LINES",
    "DISPLAY_OPTION_NAMES",
    "FEATURES_PER_PAGE",
    "GO_TO_LABELS",
    "MAX_PINNED_ROWS",
    "MAX_SERIES_COUNT",
    "OPTIONS",
    "RANK_BY_LABELS",
    "BooleanOption",
    "OpenedTile",
    "PartialSelection",
    "Settings",
    "build_bin_arguments",
    "build_grid_from_settings",
    "find_training_explainer_name",
    "freeze_settings",
    "get_displayed_explainer",
    "get_displayed_output",
    "get_encoded_reading_value",
    "get_encoded_requested_value",
    "get_encoded_row_value",
    "get_refits_for_bands",
    "list_options_invalidating",
    "list_refit_refusals",
    "select_output",
    "should_draw_slopes",
    "should_list_color_features",
]
