"""A DataFrame that displays its note, which pandas would keep out of sight in ``attrs``."""

from html import escape

import pandas as pd


class NotedFrame(pd.DataFrame):
    """A frame that displays ``attrs["note"]`` under its rows. Operations on it return a plain DataFrame."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.attrs.get('note', '')}".rstrip()

    def _repr_html_(self) -> str | None:
        table_html: str | None = pd.DataFrame(self)._repr_html_()
        if table_html is None:  # The option display.notebook_repr_html is off.
            return None
        return f"{table_html}<p>{escape(self.attrs.get('note', ''))}</p>"
