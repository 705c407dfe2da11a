"""Converts the data of the overview to its tiles and its text."""

from effect_widgets.plotting.views.overview.tiles import (
    build_overview,
    describe_series_tiles,
    find_top_sensitivity,
    find_top_series_name,
)

__all__ = ["build_overview", "describe_series_tiles", "find_top_sensitivity", "find_top_series_name"]
