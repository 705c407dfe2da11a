"""Keeps a widget's content out of the state that a host may save in the notebook."""

from effect_widgets.widget.saved_state.offscreen_mask import OffscreenMask

__all__ = ["OffscreenMask"]
