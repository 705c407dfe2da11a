"""Serialization of a view in each export format, and atomic file writes."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from effect_widgets.export.csv_export import build_export_table, to_csv_bytes
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.view_data import ViewData

EXPORT_FORMATS = {
    "png": ("image/png", "The picture, for slides"),
    "svg": ("image/svg+xml", "The picture as vectors, for the web and for editing"),
    "pdf": ("application/pdf", "The picture as vectors, for papers"),
    "csv": ("text/csv", "The numbers behind the picture"),
}
"""The media type and tooltip of each file format."""


def render_file_bytes(file_format: str, drawing: Scene | Overview, view_data: ViewData) -> bytes:
    from effect_widgets.plotting.matplotlib.figure import render_image_bytes  # matplotlib is slow to import.

    if file_format == "csv":
        return to_csv_bytes(build_export_table(view_data))
    return render_image_bytes(drawing, file_format)


def validate_output_path(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` expanded and resolved, or raise ``FileNotFoundError`` if its directory does not exist."""
    output_path = Path(path).expanduser().resolve()
    if not output_path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {str(path)!r}: its directory does not exist. Create it first.")
    return output_path


def write_file_atomically(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write a temporary file and rename it to ``path``, so that a failure leaves any existing file unchanged."""
    output_path = validate_output_path(path)
    temporary_path = output_path.with_name(f".{uuid4().hex}.tmp")
    try:
        temporary_path.write_bytes(content)
        if output_path.exists():
            temporary_path.chmod(output_path.stat().st_mode)
        temporary_path.replace(output_path)
    except BaseException:
        with suppress(OSError):
            temporary_path.chmod(stat.S_IWRITE)  # Windows does not delete a read-only file.
        temporary_path.unlink(missing_ok=True)
        raise
    return output_path
