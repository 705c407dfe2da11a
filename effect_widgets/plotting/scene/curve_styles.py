"""Assigns each curve its color, marker, line width and legend label."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from effect_widgets.methods import FOREGROUND_COLOR, METHOD_SPECS, MarkerShape
from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.scene import LayerPart

_THIN_LINE_WIDTH = 2.0
_PINNED_LINE_WIDTH = 2.2
_MAX_DODGE_STEP = 0.05
_SERIES_DODGE_RANGE = 0.4
"""With the offset of its method, each marker stays within half a category's width of its own category."""


class CurveLayerFields(TypedDict):
    """The ``Layer`` arguments that identify and color one part of a curve."""

    key: str
    color: str
    method: str
    part: LayerPart
    curve_key: str


@dataclass(frozen=True)
class CurveStyle:
    """The appearance of one curve."""

    key: str
    """The key of the curve's line layer, and the prefix of the keys of its other layers."""
    color: str
    label: str
    line_width: float = 3.0
    marker: MarkerShape = "circle"
    has_line_markers: bool = False
    """Whether markers along the line distinguish it from other curves of the same color."""
    dodge_fraction: float = 0.0
    """The horizontal offset of unconnected markers, as a fraction of a category's width."""
    halo_width: float = 0.0
    """The pixels added to ``line_width``, so that the curve is visible behind curves that overlap it."""
    label_suffix: str = ""
    """The part of ``label`` that identifies the row or model, for a legend that names the method differently."""
    method: str = ""
    """A key of ``METHOD_SPECS``. Empty for a pinned row, the what-if row and a group's average."""
    is_pinned: bool = False

    @classmethod
    def from_method(cls, method: str, label_suffix: str = "") -> "CurveStyle":
        spec = METHOD_SPECS[method]
        return cls(
            key=method,
            color=spec.color,
            label=spec.label + label_suffix,
            line_width=spec.line_width,
            marker=spec.marker,
            dodge_fraction=spec.dodge_fraction,
            label_suffix=label_suffix,
            method=method,
        )

    @classmethod
    def from_pinned_index(cls, pinned_index: int, label: str) -> "CurveStyle":
        """Return the style of a row's curve that is drawn in addition to the selected row's."""
        cycle_index, color_index = divmod(pinned_index, len(palette.PINNED_COLORS))
        markers = palette.SERIES_MARKERS[1:]  # The selected row has the first marker.
        return cls(
            key=f"pinned-{pinned_index}",
            color=palette.PINNED_COLORS[color_index],
            label=label,
            line_width=_PINNED_LINE_WIDTH,
            marker=markers[(color_index + cycle_index) % len(markers)],
            is_pinned=True,
        )

    def get_layer_fields(self, part: LayerPart) -> CurveLayerFields:
        key = self.key if part == "line" else f"{self.key}-{part}"
        return {"key": key, "color": self.color, "method": self.method, "part": part, "curve_key": self.key}


@dataclass(frozen=True)
class CurveStyler:
    """Styles the curves of one plot, in the widget and in ``plot``.

    A series is the set of curves of one model, segment, output or anchor. With one series, color represents the
    method. With several, color represents the series, and markers distinguish the methods. With more series than
    ``palette.MODEL_COLORS`` and one averaging method, markers distinguish the series too.
    """

    series_keys: Sequence[Hashable]
    """An identifier for each series, in the order of ``palette.SERIES_COLORS``."""
    shared_methods: Collection[str] = ()
    """The methods whose curves belong to no series."""
    average_methods: Collection[str] = ()
    """The methods of the plot's average curves."""
    cp_only_keys: Collection[Hashable] = ()
    """The series that have only CP curves, such as that of a what-if row. They do not shift the others' markers."""

    def __post_init__(self) -> None:
        if len(self.series_keys) > len(palette.SERIES_COLORS):
            raise ValueError(
                f"One plot can distinguish at most {len(palette.SERIES_COLORS)} models, segments or outputs; got "
                f"{len(self.series_keys)}. Plot fewer at a time."
            )

    def is_styled_by_series(self, method: str) -> bool:
        return len(self.series_keys) > 1 and method not in self.shared_methods

    def create_style(
        self, method: str, series_key: Hashable, series_suffix: str, row_name: str | None = None
    ) -> CurveStyle:
        """Return the style of one curve, labeled with its method, then any ``row_name``, then ``series_suffix``."""
        if row_name is None:
            label_suffix = series_suffix
        else:
            label_suffix = f", {row_name}{series_suffix}"
        style = CurveStyle.from_method(method, label_suffix)
        if self.is_styled_by_series(method):
            return self._apply_series_style(style, self.series_keys.index(series_key))
        if method == "cp" and len(self.series_keys) > 1:
            # The method's color is also a series color, and this curve belongs to no series.
            return replace(style, color=FOREGROUND_COLOR, line_width=_THIN_LINE_WIDTH)
        return style

    def _apply_series_style(self, style: CurveStyle, series_index: int) -> CurveStyle:
        marker = style.marker
        has_one_method = sum(map(self.is_styled_by_series, set(self.average_methods))) <= 1
        has_many_series = len(self.series_keys) > len(palette.MODEL_COLORS)
        if has_many_series and has_one_method and style.method != "cp":
            marker = palette.SERIES_MARKERS[series_index % len(palette.SERIES_MARKERS)]
        return replace(
            style,
            key=f"{style.method}-{series_index}",
            color=palette.SERIES_COLORS[series_index],
            line_width=style.line_width if style.method == "pdp" and not has_many_series else _THIN_LINE_WIDTH,
            marker=marker,
            has_line_markers=True,
            dodge_fraction=style.dodge_fraction + self._compute_dodge_offset(self.series_keys[series_index]),
        )

    def _compute_dodge_offset(self, series_key: Hashable) -> float:
        dodged_keys = [key for key in self.series_keys if key not in self.cp_only_keys]
        if series_key not in dodged_keys or len(dodged_keys) == 1:
            return 0.0
        last_index = len(dodged_keys) - 1
        dodge_step = min(_MAX_DODGE_STEP, _SERIES_DODGE_RANGE / last_index)
        return dodge_step * (dodged_keys.index(series_key) - last_index / 2)
