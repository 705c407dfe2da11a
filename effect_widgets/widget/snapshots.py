"""Cell outputs that store a static image of a widget in the notebook, for readers without a kernel."""

from base64 import b64encode
from collections.abc import Callable
from contextvars import copy_context
from threading import Lock, Timer
from uuid import uuid4

from IPython.display import DisplayHandle

from effect_widgets.plotting.svg import render_standalone_svg
from effect_widgets.plotting.views.snapshot import Snapshot

type SnapshotFactory = Callable[[], Snapshot | None]

_DEBOUNCE_SECONDS = 0.6
"""The delay before a snapshot is rendered, so that none is rendered while a slider is dragged."""
_MAX_OUTPUT_COUNT = 8
"""The number of most recent outputs that are kept up to date."""
# In a live notebook the image stays collapsed at first, so that it does not flash while the widget is being built.
_DELAYED_DISPLAY_STYLE = (
    "<style>@keyframes ew-late { from, to { height: 0 } } "
    ".jp-NotebookPanel .ew-still { overflow: hidden; animation: ew-late 5s }</style>"
)


def render_snapshot_svg(snapshot: Snapshot) -> str:
    drawing, captions = snapshot
    return render_standalone_svg(drawing, [*captions, "A still picture; run the notebook for the live one."])


class SnapshotOutputs:
    """The snapshot outputs of one widget: one after each display of it. The live widget's style sheet hides them.

    They are separate outputs, because updating the widget's own output would rebuild its view during interaction.
    """

    def __init__(self) -> None:
        self._css_class = f"ew-still-{uuid4().hex[:12]}"
        self.hide_css_rule = f".{self._css_class} {{ display: none; }}"
        self._display_handles: list[DisplayHandle] = []
        self._debounce_timer: Timer | None = None
        self._lock = Lock()
        self._current_svg = ""

    @property
    def has_outputs(self) -> bool:
        return bool(self._display_handles)

    def add_output(self, build_snapshot: SnapshotFactory) -> None:
        self.update_outputs(build_snapshot)
        with self._lock:
            if not self._display_handles:
                snapshot = build_snapshot()
                self._current_svg = render_snapshot_svg(snapshot) if snapshot else ""
            handle = DisplayHandle()
            self._display_handles = [*self._display_handles, handle][-_MAX_OUTPUT_COUNT:]
            handle.display(self._build_mime_bundle(self._current_svg), raw=True)

    def update_outputs(self, build_snapshot: SnapshotFactory) -> None:
        """Update the outputs now. If there is no snapshot, as after the results are released, keep the last one."""
        with self._lock:
            snapshot = build_snapshot() if self._display_handles else None
            if not snapshot:
                return
            svg = render_snapshot_svg(snapshot)
            if svg != self._current_svg:
                self._current_svg = svg
                for handle in self._display_handles:
                    handle.update(self._build_mime_bundle(svg), raw=True)

    def schedule_update(self, build_snapshot: SnapshotFactory) -> None:
        """Update the outputs after ``_DEBOUNCE_SECONDS``, replacing any pending update."""
        self.cancel_update()
        if self._display_handles:
            # Under some kernels, a thread cannot publish output without the cell's context variables.
            timer = Timer(_DEBOUNCE_SECONDS, copy_context().run, [self.update_outputs, build_snapshot])
            timer.daemon = True
            self._debounce_timer = timer
            timer.start()

    def cancel_update(self) -> None:
        if timer := self._debounce_timer:
            timer.cancel()

    def close(self, build_snapshot: SnapshotFactory) -> None:
        """Write the final snapshot, which becomes visible once the widget's style sheet is removed."""
        self.cancel_update()
        self.update_outputs(build_snapshot)
        self._display_handles = []

    def _build_mime_bundle(self, svg: str) -> dict[str, str]:
        if not svg:
            return {"text/html": "", "text/plain": ""}
        source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
        image = f'<img alt="A still picture of the widget" src="{source}">'
        html = f'{_DELAYED_DISPLAY_STYLE}<div class="ew-still {self._css_class}">{image}</div>'
        return {"text/html": html, "image/svg+xml": svg, "text/plain": "A still picture of the widget"}
