"""Sends the updates of many widgets as one message, so that the page paints them in one frame."""

from effect_widgets.widget.batching.batcher import MessageBatcher

__all__ = ["MessageBatcher"]
