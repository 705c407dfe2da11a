"""Collects the update messages of a box's widgets, and sends them as one custom message of the box."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any, NamedTuple

import ipywidgets as ipw
from traitlets import Bunch

from effect_widgets.app.scheduler import supports_background_updates
from effect_widgets.widget import hosts
from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK, close_widgets


class _Message(NamedTuple):
    """The arguments of ``Widget._send``, and its receiver."""

    widget: ipw.Widget
    data: Mapping[str, Any]
    buffers: Sequence[memoryview]


class MessageBatcher:
    """Batches the updates of the widgets that ``list_widgets`` returns, while the page runs a ``BatchReceiver``.

    Until the page reports that it does, each widget sends its own messages. That is always so in batch execution,
    which records those messages as the saved state, and on a host without anywidget's extension.
    """

    def __init__(self, box: ipw.Widget, list_widgets: Callable[[], Iterable[ipw.Widget]]) -> None:
        self._box = box
        self._list_widgets = list_widgets
        self._receiver: ipw.Widget | None = None
        self._lock = RLock()
        """Guards the fields below. No other lock is acquired while it is held."""
        self._is_page_ready = False
        self._has_sent_batch = False
        """Whether a batch was sent after the last fetch of the state."""
        self._hold_depth = 0
        self._pending_messages: list[_Message] = []
        box.observe(self._create_receiver, "_view_count")
        box.observe(self._close_receiver, "comm")
        box.on_msg(self._handle_page_message)

    @contextmanager
    def hold_messages(self, new_widgets: Iterable[ipw.Widget] = ()) -> Iterator[None]:
        """Hold the updates of every thread until all such blocks have ended. Batch those of ``new_widgets`` too."""
        with self._lock:
            self._hold_depth += 1
            if self._is_page_ready:
                self._intercept_messages(new_widgets)
        try:
            yield
        finally:
            with self._lock:
                self._hold_depth -= 1
                if not self._hold_depth:
                    self._send_pending_messages()

    def _create_receiver(self, change: Bunch) -> None:
        # In ipywidgets 7, one model whose extension is missing keeps a reloaded page from restoring any widget.
        # An inline job would hold its progress and its first plots until it ends.
        is_supported = not hosts.IS_IPYWIDGETS_7 and supports_background_updates()
        if is_supported and change.new and self._receiver is None and self._box.comm is not None:
            from effect_widgets.widget.batching.receiver import BatchReceiver  # The first plot need not wait for it.

            self._receiver = BatchReceiver(self._box.model_id, self._stop_batching)

    def _close_receiver(self, change: Bunch) -> None:
        if change.new is None:
            self._stop_batching()
            close_widgets(self._receiver)

    def _stop_batching(self) -> None:
        with self._lock:
            self._send_pending_messages()
            self._is_page_ready = False
            self._has_sent_batch = False

    def _handle_page_message(self, _box: ipw.Widget, content: Mapping[str, object], _buffers: object) -> None:
        if content.get("event") != "receiver_ready":
            return
        with WIDGET_UPDATE_LOCK:
            widgets = list(self._list_widgets())
            with self._lock:
                self._is_page_ready = True
                has_missed_batches = self._has_sent_batch  # Another page was ready sooner.
            with self.hold_messages(widgets):
                for widget in widgets if has_missed_batches else ():
                    widget.send_state(widget.keys)

    def _intercept_messages(self, widgets: Iterable[ipw.Widget]) -> None:
        # ipywidgets has no public hook for outgoing messages.
        for widget in widgets:
            if "_send" not in vars(widget):
                widget._send = partial(self._send_message, widget)

    def _send_message(
        self, widget: ipw.Widget, data: Mapping[str, Any], buffers: Sequence[memoryview] | None = None
    ) -> None:
        with self._lock:
            # An echo is matched with its request by the message's header, which a batch would replace.
            if not self._is_page_ready or data["method"] != "update":
                self._send_pending_messages()
                type(widget)._send(widget, data, buffers)
                return
            # Even a single update is sent as a batch, so that it cannot overtake one that the page is applying.
            self._pending_messages.append(_Message(widget, data, buffers or ()))
            if not self._hold_depth:
                self._send_pending_messages()

    def _send_pending_messages(self) -> None:
        messages = [message for message in self._pending_messages if message.widget.comm is not None]
        self._pending_messages = []
        if messages:
            self._has_sent_batch = True
            updates = [(message.widget.model_id, message.data) for message in messages]
            self._box.send({"updates": updates}, [buffer for message in messages for buffer in message.buffers])
