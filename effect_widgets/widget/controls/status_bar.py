"""The progress bar with its Stop button, and the message area for errors, failed parts and stale plots."""

import traceback
from collections.abc import Callable

import ipywidgets as ipw

from effect_widgets.app.job import JobStatus
from effect_widgets.plotting.views.failures import format_postponed_parts, group_failed_parts
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.widget.components import build_display_traits, create_button, create_hbox, format_html_text
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.updates import apply_updates

_PROGRESS_TOOLTIP = "Progress towards the next, larger sample of rows"
_STALE_MESSAGES = {
    "working": '<div class="ew-old" role="status">This picture is out of date. The new one is on its way.</div>',
    "paused": '<div class="ew-old" role="status">This picture is out of date. Press Continue for the new one.</div>',
}
_NO_PLOT_TEXT = "Nothing is drawn for this choice. Make another to go on."
_UNFINISHED_TEXT = "This choice could not be completed. Make another to go on."
_MAX_ERROR_LENGTH = 1500


class StatusBar:
    """Displays the scheduler's status."""

    def __init__(self, pause_job: Callable[[], None], resume_job: Callable[[], None]) -> None:
        self.status: JobStatus = "done"

        def toggle_pause() -> None:
            if self.status == "paused":
                resume_job()
            else:
                pause_job()

        self._progress_bar = ipw.FloatProgress(max=1, **build_label_traits("Working", _PROGRESS_TOOLTIP))
        self._button = create_button("Stop", "Stop here, or go on to all the rows", toggle_pause)
        self.progress_box = create_hbox(self._progress_bar, self._button, css_class="ew-progress")
        self.progress_box.layout.display = "none"
        self.message_html = ipw.HTML().add_class("ew-message")

    def show_status(
        self,
        status: JobStatus,
        completed_fraction: float,
        error: BaseException | None,
        is_stale: bool = False,
        view_data: ViewData | None = None,
        hides_details: bool = False,
    ) -> None:
        """Display ``status`` with ``error``, or a notice that the plot ``is_stale``, or the failures of ``view_data``.

        With ``hides_details``, errors are displayed without their message and traceback, which may identify a row.
        """
        self.status = status
        is_paused = status == "paused"
        if error is not None:
            consequence = _NO_PLOT_TEXT if view_data is None else _UNFINISHED_TEXT
            message = _format_error_html(error, consequence, hides_details)
        elif is_stale:
            message = _STALE_MESSAGES[status]
        else:
            message = _format_failures_html(view_data, is_paused, hides_details)
        bar_traits: dict[str, object] = {**build_label_traits("Paused" if is_paused else "Working", _PROGRESS_TOOLTIP)}
        if status == "working":
            bar_traits["value"] = round(completed_fraction, 2)
        apply_updates(
            [
                (self.progress_box.layout, build_display_traits(status in ("working", "paused"))),
                (self._button, {"description": "Continue" if is_paused else "Stop"}),
                (self._progress_bar, bar_traits),
                (self.message_html, {"value": message}),
            ]
        )
        if error is not None:
            traceback.clear_frames(error.__traceback__)  # The stack frames would keep whole batches alive.


def _format_failures_html(view_data: ViewData | None, is_paused: bool, hides_details: bool) -> str:
    html = "".join(
        _format_error_html(error, f"Left out: {names_text}.", hides_details)
        for error, names_text in group_failed_parts(view_data)
    )
    if is_paused and (names_text := format_postponed_parts(view_data)):
        text = f"Left out, as it failed on this sample: {names_text}. Press Continue to try more rows."
        html += f'<p class="ew-quiet" role="status">{format_html_text(text)}</p>'
    return html


def _format_error_html(error: BaseException, consequence: str, hides_details: bool) -> str:
    name = format_html_text(type(error).__name__)
    consequence = format_html_text(consequence)
    if hides_details:
        return f'<div class="ew-error" role="alert"><b>{name}</b><br>{consequence}</div>'
    summary = traceback.TracebackException.from_exception(error)  # This handles an error whose __str__ raises.
    message = format_html_text(summary, _MAX_ERROR_LENGTH)
    details = format_html_text("".join(summary.format()))
    return (
        f'<div class="ew-error" role="alert"><b>{name}:</b> {message}<br>{consequence}'
        f"<details><summary>Traceback</summary><pre>{details}</pre></details></div>"
    )
