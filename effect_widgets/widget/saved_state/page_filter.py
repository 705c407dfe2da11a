"""The widget that loads ``page_filter.js`` into a page. It has no view."""

from importlib.resources import files

import anywidget
import traitlets


class PageStateFilter(anywidget.AnyWidget):
    """Makes every page save the widget ``box_id`` as an empty box. The snapshot is displayed in its place."""

    _esm = traitlets.Unicode(files(__package__).joinpath("page_filter.js").read_text(encoding="utf-8")).tag(sync=True)
    box_id = traitlets.Unicode().tag(sync=True)
