"""Declares each option of the widget once: its type, default, invalidation scope, help text and validator."""

from collections import namedtuple
from collections.abc import Hashable
from typing import Any, cast

import traitlets

from effect_widgets.data.features.axis_transforms import X_AXIS_MODES
from effect_widgets.data.features.grids import DEFAULT_GRID_SIZE, GRID_SPACINGS
from effect_widgets.methods import SELECTABLE_METHODS
from effect_widgets.settings import validators
from effect_widgets.settings.constants import (
    DEFAULT_MAX_LINES,
    GO_TO_LABELS,
    MAX_GRID_SIZE,
    MAX_PINNED_ROWS,
)
from effect_widgets.settings.opened_tile import OpenedTile
from effect_widgets.settings.trait_types import (
    BooleanOption,
    InvalidationScope,
    Option,
    create_choice_option,
    create_integer_option,
    create_nullable_option,
)

_MAX_LINES_LIMIT = 2_000
_NO_ROWS: tuple[int, ...] = ()


class Settings(traitlets.HasTraits):
    """The traits of ``ExplainerWidget``."""

    own_outputs: bool
    """Whether the explainers were passed with different outputs. If so, ``output=None`` draws each one's output."""
    typed_edits: dict[Hashable, Any] | None = None
    """While a suggested change is applied, the ``edits`` without it, and otherwise None. ``AppState`` assigns it."""
    opened_tile: OpenedTile | None = None
    """The findings or the difference that the displayed feature was opened at, or None. ``AppState`` assigns it."""

    model = Option[Hashable](
        None,
        "results",
        "The model or segment whose ICE curves, row and pairs are shown, and that the others are compared with",
        validators.validate_model,
    )
    output = Option[Hashable](None, "results", "The class label or output name", validators.validate_output)
    show_all_outputs = BooleanOption(
        False,
        "results",
        "Draw the selected model's averages for each class or output. ICE, what-ifs and pairs remain those of output",
        validator=validators.validate_show_all_outputs,
    )
    feature = Option[Hashable](None, "results", "The feature to vary", validators.validate_feature)
    row = Option(0, "details", "The row whose own curve is drawn", validators.validate_row)
    go_to = create_nullable_option(
        "details",
        f"Move to a row by its prediction, and become None again: {', '.join(GO_TO_LABELS)}",
        validators.validate_go_to,
    )
    grid_size = create_integer_option(
        DEFAULT_GRID_SIZE, "results", "Grid points, and bins of about 20 rows or more", 2, MAX_GRID_SIZE
    )
    spacing = create_choice_option(
        GRID_SPACINGS, "results", "How the grid points are spaced. Auto is even, or for a long tail where the data lies"
    )
    grid = create_nullable_option(
        "results", "Values to use instead of grid_size and spacing, until the feature changes", validators.validate_grid
    )
    anchor = create_nullable_option(
        "results", "Center every curve at this value of the feature", validators.validate_feature_value
    )
    methods = Option(
        SELECTABLE_METHODS[:3],
        "results",
        f"The curves to draw, of {', '.join(SELECTABLE_METHODS)}",
        validators.validate_methods,
    )
    plausibility = BooleanOption(
        True, "results", "Dash and fade the curves where a row would be unlike the data", "Mark unrealistic rows"
    )
    bands = BooleanOption(False, "layout", "Draw the curves' bands, and the rows in each bin", "95% bands")
    refit_bands = BooleanOption(
        False,
        "results",
        "Refit the model 20 times in the background, for bands that cover that",
        "Refit bands",
        validators.validate_refit_bands,
    )
    observed = BooleanOption(
        False,
        "results",
        "The mean of y in each bin, to compare with the M-plot",
        "Observed outcome",
        validators.validate_observed,
    )
    slopes = BooleanOption(
        False, "results", "Derivatives of the curves, and ALE's local effects with their spread", "Slopes"
    )
    ratio = BooleanOption(
        False, "results", "With an anchor, divide by the value there instead of subtracting it", "Ratios"
    )
    zoom = BooleanOption(False, "layout", "Let the highest and lowest 5% of the curves leave the plot", "Zoom in")
    x_axis = create_choice_option(
        X_AXIS_MODES, "layout", "The feature's axis. Auto squeezes a long tail, or takes logs for a very long one"
    )
    max_lines = create_integer_option(
        DEFAULT_MAX_LINES, "layout", "With more rows than this, ICE is a density under some lines", 0, _MAX_LINES_LIMIT
    )
    color_by = create_nullable_option(
        "results", "A feature or index level to colour the curves by", validators.validate_color_by
    )
    regions = BooleanOption(False, "results", "Colour the curves by the regions in which they agree instead")
    rank_colors = BooleanOption(
        False, "details", "Colour the curves by another feature, or by regions where they agree"
    )
    selection = Option(
        _NO_ROWS,
        "results",
        "The selected rows, as positions or a mask. It comes before colours",
        validators.validate_selection,
    )
    edits = Option[dict[Hashable, Any]](
        {}, "details", "New values for the row, until it changes", validators.validate_edits
    )
    pinned = Option(
        _NO_ROWS, "details", f"Up to {MAX_PINNED_ROWS} rows whose curves stay in the plot", validators.validate_pinned
    )
    pinned_edits = Option[dict[int, dict[Hashable, Any]]](
        {}, "details", "The edits that pinned rows keep, by row", validators.validate_pinned_edits
    )
    threshold = Option[float | None](
        None,
        "details",
        "Draw this line, and list the single changes that take the row across. True is the model's own, or 0.5",
        validators.validate_threshold,
    )
    at = create_nullable_option(
        "details",
        "Where the curves are read, if not at the row's own value. NaN is missing",
        validators.validate_reading_value,
    )
    why = BooleanOption(False, "details", "See which rows each method gives the model")
    view = create_choice_option(
        ("effect", "overview", "pairs"), "results", "One feature in depth, all features, or two together"
    )
    rank_by = Option("pdp", "results", "What the features are ordered by", validators.validate_rank_by)
    page = Option(0, "details", "Which of the ranked features to show", validators.validate_page)
    row_profiles = BooleanOption(False, "details", "Add the chosen row's Ceteris Paribus curves")
    pair = create_nullable_option(
        "results", "The heat map's two features; by default those that interact most", validators.validate_pair
    )
    pair_method = create_choice_option(("pdp", "ale"), "results", "What the colours stand for")
    time_budget = Option[float | None](
        20.0,
        "nothing",
        "The seconds after which work pauses and offers to go on, or None",
        validators.validate_time_budget,
    )


OPTIONS: dict[str, Option[Any]] = {
    name: attribute for name, attribute in vars(Settings).items() if isinstance(attribute, Option)
}
DISPLAY_OPTION_NAMES = tuple(name for name, option in OPTIONS.items() if option.invalidation_scope != "nothing")
FrozenSettings = namedtuple("FrozenSettings", (*DISPLAY_OPTION_NAMES, "typed_edits", "opened_tile"))  # type: ignore[misc]


def freeze_settings(settings: Settings, **changes: object) -> Settings:
    """Return an immutable, comparable copy of the options that determine the plot, with ``changes`` applied.

    The copy is a named tuple, typed as ``Settings`` for its attributes. Plans and plots receive only such copies.
    """
    values = {name: getattr(settings, name) for name in DISPLAY_OPTION_NAMES}
    values["edits"] = dict(settings.edits)
    values["typed_edits"] = settings.typed_edits
    values["opened_tile"] = settings.opened_tile
    return cast(Settings, FrozenSettings(**values | changes))


def list_options_invalidating(*scopes: InvalidationScope) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.invalidation_scope in scopes]
