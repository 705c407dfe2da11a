"""The widget that loads ``receiver.js`` into a page. It has no view, so a page without anywidget displays no error."""

from collections.abc import Callable, Iterable
from importlib.resources import files

import anywidget
import traitlets


class BatchReceiver(anywidget.AnyWidget):
    """Makes every page apply the batches that are sent to the widget ``box_id``, and report when it is ready to."""

    _esm = traitlets.Unicode(files(__package__).joinpath("receiver.js").read_text(encoding="utf-8")).tag(sync=True)
    box_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, box_id: str, on_fetch: Callable[[], None]) -> None:
        self._on_fetch = on_fetch
        self._fetch_count = 0
        super().__init__(box_id=box_id)

    def get_state(self, key: str | Iterable[str] | None = None, drop_defaults: bool = False) -> dict[str, object]:
        """Return the state for the front end. A request for all of it means that a page is loading or reconnecting."""
        state: dict[str, object] = super().get_state(key, drop_defaults)
        if key is None:
            self._on_fetch()
            # A reconnecting page does not run the script again, but it reports ready when this count changes.
            self._fetch_count += 1
            state["fetch_count"] = self._fetch_count
        return state
