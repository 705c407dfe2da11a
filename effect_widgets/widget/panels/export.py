"""Download links for the plot and its numbers, and the code that reproduces it."""

from base64 import b64encode

import ipywidgets as ipw

from effect_widgets.app.job import Job, JobStatus
from effect_widgets.export.csv_export import build_export_table, to_csv_bytes
from effect_widgets.export.files import EXPORT_FORMATS, render_file_bytes
from effect_widgets.plotting.labels import escape_markup
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.snapshot import anonymize_selected_row
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings
from effect_widgets.widget import hosts
from effect_widgets.widget.components import create_toggle_button
from effect_widgets.widget.updates import apply_updates

_PLACEHOLDERS = {
    "working": "Preparing the files…",
    "paused": "The files are made from the final picture. Press Continue to get them.",
    "failed": "There is nothing to save, because of the error below.",
}
_REPORT_HINT = "<small>For a report on every feature, call <code>.to_html(path)</code>.</small>"
_CODE_SUMMARY = '<summary title="The Python that reproduces this view">Show code</summary>'
_MAX_FILE_STEM_LENGTH = 60


class ExportPanel:
    """The Export button, and the panel that it opens."""

    def __init__(self) -> None:
        self.toggle_button = create_toggle_button("Export", "Save the picture or its numbers, or see its code")
        self.box = ipw.HTML()

    def show_placeholder(self, status: JobStatus) -> None:
        """Explain why there are no files while the job has this ``status``."""
        if self.toggle_button.value:
            self._show_content(_PLACEHOLDERS[status])
        else:
            apply_updates([(self.box, {"value": ""})])

    def show_download_links(self, displayed_plot: Scene | Overview, view_data: ViewData, code: str, job: Job) -> None:
        """Add a link as each file is rendered. The links are data URLs, so they work on every host."""
        file_stem = _build_file_stem(view_data.settings)
        links: list[str] = []
        for file_format, (media_type, tooltip) in EXPORT_FORMATS.items():
            content = b64encode(_render_linked_file(file_format, displayed_plot, view_data)).decode()
            url = f"data:{media_type};base64,{content}"
            attributes = f'class="ew-download" download="{file_stem}.{file_format}" title="{tooltip}" href="{url}"'
            links.append(f"<a {attributes}>Save {file_format.upper()}</a>")
            if len(links) < len(EXPORT_FORMATS):
                footer = "Preparing the other files…"
            else:
                footer = f"{_REPORT_HINT}<details>{_CODE_SUMMARY}<pre>{escape_markup(code)}</pre></details>"
            job.raise_if_cancelled()
            self._show_content("".join(links) + footer)

    def _show_content(self, html: str) -> None:
        apply_updates([(self.box, {"value": f'<div class="ew-export">{html}</div>'})])


def _render_linked_file(file_format: str, displayed_plot: Scene | Overview, view_data: ViewData) -> bytes:
    """Render a file for a link. If the host may save that link in the notebook, omit the rows' index labels."""
    if file_format == "csv" and not hosts.can_filter_saved_state():
        table = build_export_table(anonymize_selected_row(view_data))
        return to_csv_bytes(table.drop(columns="label", errors="ignore"))
    return render_file_bytes(file_format, displayed_plot, view_data)


def _build_file_stem(settings: Settings) -> str:
    name = {"effect": str(settings.feature), "overview": "all features", "pairs": "pair"}[settings.view]
    return "".join(character if character.isalnum() else "_" for character in name)[:_MAX_FILE_STEM_LENGTH]
