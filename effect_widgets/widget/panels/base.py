"""The base class of the three views' panels."""

from abc import ABC, abstractmethod

import ipywidgets as ipw

from effect_widgets.app.result_cache import ViewResultCache
from effect_widgets.app.state import AppState
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.widget.components import BoundControls


class ViewPanel(BoundControls[AppState], ABC):
    """One view. The main thread calls ``sync_controls``, and the scheduler's worker calls every other method."""

    box: ipw.Widget

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.result_cache = ViewResultCache()
        self.clear_cache()

    def clear_cache(self) -> None:
        """Release every result. The plot stays on screen."""
        self.result_cache = ViewResultCache(displayed_version=self.result_cache.displayed_version)
        self.displayed_plot: Scene | Overview | None = None

    @abstractmethod
    def show_view_data(self, view_data: ViewData) -> None:
        """Draw ``view_data``."""

    def on_idle(self) -> None:
        """Add the details that are deferred while the user drags a control."""

    def clear_view(self) -> None:
        """Remove the plot."""
        self.displayed_plot = None
