"""The height that a plot needs for the labels of its y axis."""

from effect_widgets.plotting.scene.scene import Scene

_ROW_HEIGHT_PIXELS = 17


def compute_plot_height(scene: Scene, min_height: int) -> int:
    """Return ``min_height`` in pixels, or more if the y tick labels would overlap, as in a heat map of many rows."""
    margins = scene.margins
    return max(min_height, margins["top"] + margins["bottom"] + _ROW_HEIGHT_PIXELS * len(scene.y_axis.ticks))
