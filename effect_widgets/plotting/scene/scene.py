"""A plot as plain data: two axes and a sequence of layers."""

from base64 import b64encode
from dataclasses import dataclass, field
from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal, TypedDict
from unicodedata import east_asian_width

import numpy as np
from PIL import Image

from effect_widgets._typing import FloatArray
from effect_widgets.methods import MarkerShape
from effect_widgets.notes import Note

if TYPE_CHECKING:
    from effect_widgets.plotting.scene.axes import FeatureAxis

type Tick = tuple[float, str]
"""A coordinate and its label."""
type Ticks = tuple[Tick, ...]
type LayerPart = Literal["", "line", "band", "points", "dot", "unrealistic", "plausible", "tails"]

EMPTY_ARRAY: FloatArray = np.empty(0)
EMPTY_COORDINATES: dict[str, Any] = {"x": EMPTY_ARRAY, "y": EMPTY_ARRAY}
"""The keyword arguments of a layer, or the traits of a bqplot mark, that draws nothing."""

_NARROW_CHARACTERS = "ijlt.,:- "
_WIDE_CHARACTERS = "mwMW…%"


class Coordinates(TypedDict):
    """The ``x`` and ``y`` arguments of a layer."""

    x: FloatArray
    y: FloatArray


@dataclass(frozen=True)
class Axis:
    """A coordinate range with its label and ticks."""

    label: str
    low: float
    high: float
    ticks: Ticks = ()
    has_rotated_labels: bool = False
    has_vertical_labels: bool = False
    """Whether the rotated labels are at 90 degrees rather than 45, which fits more of them."""
    # The remaining fields are for a renderer that computes its own limits and ticks.
    feature_axis: "FeatureAxis | None" = field(default=None, compare=False)
    """The mapping from a feature's encoded values to coordinates on this axis."""
    data_extent: tuple[float, float] | None = field(default=None, compare=False)
    """The range that must be visible, before rounding and padding."""
    bottom_margin_fraction: float = 0.0
    """The fraction of the axis that is reserved below ``data_extent``."""
    has_text_ticks: bool = False
    """Whether the tick labels are names rather than numbers."""
    base_label: str = field(default="", compare=False)
    """``label`` without a qualifier such as "change from the mean". Empty if there is no separate one."""

    def to_fractions(self, values: FloatArray) -> FloatArray:
        """Rescale ``values`` so that ``low`` maps to 0 and ``high`` to 1."""
        return (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer:
    """One graphical element of a scene."""

    key: str
    """An opaque identifier that is stable across redraws, so that the widget can update its marks in place."""
    x: FloatArray
    y: FloatArray
    color: str = ""
    opacity: float = 1.0
    y_is_fraction: bool = False
    """Whether ``y`` is a fraction of the plot's height rather than a coordinate."""
    label: str = ""
    """The legend text. Empty for a layer without a legend entry."""
    label_suffix: str = ""
    """The part of ``label`` that identifies the row or model, for a legend that names the method differently."""
    method: str = ""
    """The ``CurveStyle.method`` of the curve that the layer belongs to."""
    part: LayerPart = ""
    """Which part of a curve the layer draws, or "tails" for the shading of compressed tails."""
    curve_key: str = ""
    """The key of the "line" layer of the same curve. Empty for a layer that is not part of a curve."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LineLayer(Layer):
    """One line, or one for each row of a 2-D ``y``. NaN in ``y`` breaks a line."""

    line_width: float = 2.0
    is_dashed: bool = False
    is_filled: bool = False
    legend_marker: MarkerShape | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkerLayer(Layer):
    """A marker at each point."""

    marker_size: float = 8.0
    marker: MarkerShape = "circle"


@dataclass(frozen=True, eq=False, kw_only=True)
class TextLayer(Layer):
    """A short text at each point."""

    texts: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterLayer(Layer):
    """An image that spans the ranges ``x`` and ``y``."""

    pixels: np.ndarray
    """Indices into ``palette``, top row first."""
    palette: np.ndarray
    """One RGBA color in each row."""
    is_interpolated: bool = True

    def to_png(self) -> bytes:
        image = Image.fromarray(self.pixels)
        image.putpalette(self.palette.tobytes(), "RGBA")
        buffer = BytesIO()
        image.save(buffer, "png", compress_level=2)
        return buffer.getvalue()

    def to_data_url(self) -> str:
        return f"data:image/png;base64,{b64encode(self.to_png()).decode()}"


@dataclass(frozen=True)
class ColorBar:
    """The legend of a raster's colors."""

    axis: Axis
    colors: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Scene:
    """One plot, with its ``layers`` ordered from back to front."""

    x_axis: Axis
    y_axis: Axis
    layers: tuple[Layer, ...] = ()
    color_bar: ColorBar | None = None
    notes: tuple[Note, ...] = ()

    @property
    def legend_layers(self) -> list[Layer]:
        """The layers that have a label, from front to back."""
        return [layer for layer in reversed(self.layers) if layer.label]

    @property
    def margins(self) -> dict[str, int]:
        """The margins in pixels, wide enough for the tick labels."""
        y_label_width = 14 + 9 * _get_max_label_length(self.y_axis)
        rotated_label_extent = 0
        if self.x_axis.has_rotated_labels:
            rotated_label_extent = 5 * _get_max_label_length(self.x_axis)
        left_overhang = 0 if self.x_axis.has_vertical_labels else rotated_label_extent
        return {
            "top": 26,
            "right": 22,
            "left": max(54, y_label_width, left_overhang),
            "bottom": 46 + rotated_label_extent,
        }


def _get_max_label_length(axis: Axis) -> int:
    return max((len(label) for _, label in axis.ticks), default=0)


def build_transparent_raster(key: str) -> RasterLayer:
    return RasterLayer(
        key=key, x=np.zeros(2), y=np.zeros(2), pixels=np.zeros((1, 1), np.uint8), palette=np.zeros((1, 4), np.uint8)
    )


def estimate_text_width(text: str, font_size: float) -> float:
    """Return a likely upper bound on the width of ``text`` in pixels, in a wide font such as DejaVu Sans."""
    width_in_ems = sum(map(_estimate_character_width, text))
    narrow_count = sum(map(text.count, _NARROW_CHARACTERS))
    return font_size * (width_in_ems - 0.3 * narrow_count)


def _estimate_character_width(character: str) -> float:
    """Return the width of ``character`` in ems, before the correction for narrow characters."""
    if east_asian_width(character) in "WF" or character in _WIDE_CHARACTERS:
        return 1.0
    return 0.75 if character.isupper() else 0.64


def join_with_nan_breaks(*vertices: FloatArray) -> FloatArray:
    """Interleave the arrays ``vertices`` into one path for each index, with NaN between consecutive paths."""
    columns = np.broadcast_arrays(*vertices, np.nan)
    return np.stack(columns, axis=-1).ravel()[:-1]


def build_rectangle_coordinates(
    left: FloatArray, right: FloatArray, bottom: FloatArray | float, top: FloatArray | float
) -> Coordinates:
    """Return the ``x`` and ``y`` of a filled ``LineLayer`` that draws one rectangle for each index."""
    lefts, rights, bottoms, tops = np.broadcast_arrays(left, right, bottom, top)
    return {
        "x": join_with_nan_breaks(lefts, lefts, rights, rights),
        "y": join_with_nan_breaks(bottoms, tops, tops, bottoms),
    }
