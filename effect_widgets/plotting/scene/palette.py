"""Colors that are distinguishable with red-green color blindness.

The colors of marks have a contrast of 3:1 on white and on near-black.
"""

import numpy as np

from effect_widgets.methods import MarkerShape

MUTED_COLOR = "#8a8f98"
WARNING_COLOR = "#c28500"
WHAT_IF_COLOR = "#9a5ce0"

SERIES_MARKERS: tuple[MarkerShape, ...] = ("circle", "square", "triangle-up", "diamond", "cross")

MODEL_COLORS = ("#1a73d9", "#e4590c", "#00a07e", "#c2337f", "#7a6a00", "#5c7080", "#d070c0", "#8a3fc0")
"""For a plot in which color represents the model rather than the method."""
SERIES_COLORS = (
    *MODEL_COLORS,
    *("#e058f0", "#b080b0", "#b09000", "#9070f8", "#a84830", "#f85898", "#00a800", "#007800"),
    *("#988068", "#885080", "#f00048", "#6048f8", "#1898f8", "#b800b0", "#7080c0", "#b858c0"),
    *("#c86070", "#e028b0", "#207058", "#709018", "#d00000", "#6060b0"),
)
"""A color for each series. Each added one maximizes its Oklab distance from those before it.

With color blindness they are distinguishable only among every fifth, so they are used with ``SERIES_MARKERS``.
"""
CATEGORY_COLORS = ("#0f9bb0", "#c2255c", "#8f9400", "#7048e8", "#8a5a2b", "#d069c0", "#1f7a4d", "#5c7080", MUTED_COLOR)
"""For groups and rows, which are drawn beside the methods' colors."""
PINNED_COLORS = ("#1f7a4d", "#8a5a2b", "#8f9400", "#c2255c")
ORDINAL_COLOR_STOPS = ("#8a3fc0", "#3f6fd8", "#0f9490", "#6b9a14", "#c98400")
"""For groups that are consecutive intervals of a numeric feature."""
SEQUENTIAL_COLOR_STOPS = ("#6a3d9a", "#4a7bb7", "#2fb0a0", "#9bc53d", "#f2c500")
DIVERGING_COLOR_STOPS = ("#2166ac", "#7fb3d8", "#f2f0eb", "#f0a860", "#b35806")

_GAMMA = 2.2
_LUMINANCE_WEIGHTS = np.array([0.2126, 0.7152, 0.0722])


def parse_hex_color(color: str) -> np.ndarray:
    """Return the RGB channels, from 0 to 255, of "#rrggbb" or of the fallback in "var(--name, #rrggbb)"."""
    hex_digits = color.rstrip(")")[-6:]
    return np.frombuffer(bytes.fromhex(hex_digits), dtype=np.uint8).astype(float)


def format_hex_color(channels: np.ndarray) -> str:
    return "#" + bytes(np.rint(channels).astype(np.uint8)).hex()


def compute_luminance(channels: np.ndarray) -> np.ndarray:
    """Return the relative luminance, from 0 to 1, of RGB ``channels`` of shape (..., 3)."""
    return (channels / 255) ** _GAMMA @ _LUMINANCE_WEIGHTS


def interpolate_colors(stops: tuple[str, ...], color_count: int) -> np.ndarray:
    """Return RGB colors of shape (color_count, 3), evenly spaced from the first of ``stops`` to the last."""
    fractional_indices = np.linspace(0, len(stops) - 1, color_count)
    stop_indices = np.arange(len(stops))
    stop_colors = np.array([parse_hex_color(stop) for stop in stops])
    return np.column_stack([np.interp(fractional_indices, stop_indices, channel) for channel in stop_colors.T])
