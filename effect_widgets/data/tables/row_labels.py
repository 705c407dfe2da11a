"""The index labels of X: looking up a row by its label, and formatting the name of a row."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets._typing import IntArray
from effect_widgets.validation import format_list, to_python_scalar

_MAX_LISTED_MATCHES = 4


def _format_label(label: Hashable) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_format_label, label))
    if isinstance(label, pd.Timestamp):
        return str(label).removesuffix(" 00:00:00")
    return str(label)


def _parse_integer(text: str) -> int | None:
    """Parse an integer with optional thousands separators. Return None if ``text`` is not one."""
    digits = text.replace(",", "")
    is_valid = digits.removeprefix("-").isdecimal() and text in (digits, f"{int(digits):,}")
    return int(digits) if is_valid else None


class RowLabels:
    """The index labels of a table's rows. With the default index, each label equals the row index."""

    def __init__(self, index_labels: pd.Index) -> None:
        self._labels = index_labels
        self.index_name = " and ".join(str(name) for name in index_labels.names if name is not None)

    @cached_property
    def is_default_index(self) -> bool:
        return self._labels.dtype.kind in "iu" and self._labels.equals(pd.RangeIndex(len(self._labels)))

    def format_display_name(self, row_index: int) -> str:
        """Return the name of a row for a legend. A number after "row" is always a row index, never a label."""
        return self._format_name(row_index, self.index_name, "row")

    def format_heading(self, row_index: int) -> str:
        """Return the name of a row as a heading. An index name keeps its case unless its first word is "row"."""
        title = self.index_name
        if title.partition(" ")[0] == "row" and self._labels.is_unique:
            title = title[0].upper() + title[1:]
        return self._format_name(row_index, title, "Row")

    def _format_name(self, row_index: int, title: str, noun: str) -> str:
        """Return the name of a row, with ``title`` as the index name and ``noun`` as the word for a row."""
        if self.is_default_index:
            return f"{noun} {row_index}"
        label_text = _format_label(self._labels[row_index])
        if not self._labels.is_unique:
            return f"{noun} {row_index} ({title or 'id'} {label_text})"
        if not title:
            title = noun if _parse_integer(label_text) is None else "id"
        return f"{title} {label_text}"

    def format_input_text(self, row_index: int) -> str:
        """Return a text that ``parse_row_index`` maps to ``row_index``."""
        if self.is_default_index:
            return str(row_index)
        if self._labels.is_unique:
            return _format_label(self._labels[row_index])
        return f"#{row_index}"

    def find_row_indices(self, label: Hashable) -> IntArray:
        """Return the indices of all rows with ``label``. The result is empty for an unknown or invalid label."""
        try:
            indexer = self._labels.get_loc(label)
        except (KeyError, TypeError, pd.errors.InvalidIndexError):
            return np.arange(0)
        if isinstance(indexer, int):
            return np.array([indexer])
        return np.atleast_1d(np.arange(len(self._labels))[indexer])

    def get_row_index(self, label: Hashable) -> int:
        """Return the index of the row with ``label``. Raise ValueError unless there is exactly one."""
        row_indices = self.find_row_indices(label)
        if len(row_indices) > 1:
            raise ValueError(
                f"{len(row_indices):,} rows have the label {to_python_scalar(label)!r}. "
                f"Pass one of their positions: {format_list(row_indices)}."
            )
        if not len(row_indices):
            examples = format_list(map(repr, self._labels[:3].tolist()))
            raise ValueError(
                f"No row of X has the label {to_python_scalar(label)!r}. Its labels start with {examples}."
            )
        return int(row_indices[0])

    def parse_row_index(self, text: str) -> int:
        """Return the row index for ``text``: a label, a substring of exactly one label, or "#" and a row index."""
        text = text.strip()
        last_index = len(self._labels) - 1
        row_index = _parse_integer(text.removeprefix("#"))
        has_index_syntax = text.startswith("#") and row_index is not None
        if self.is_default_index or (has_index_syntax and not len(self.find_row_indices(text))):
            if row_index is None or not 0 <= row_index <= last_index:
                raise ValueError(f"There is no row {text!r}. Type an integer from 0 to {last_index:,}.")
            return row_index
        matches = self._search_labels(text)
        if len(matches) > 1:
            examples = format_list(
                f"{_format_label(self._labels[index])} (#{index})" for index in matches[:_MAX_LISTED_MATCHES]
            )
            raise ValueError(
                f"{len(matches):,} rows match {text!r}, such as {examples}. Type more, or # and a position."
            )
        if not len(matches):
            raise ValueError(
                f"No row has the {self.index_name or 'label'} {text!r}. For a position, type it like #{last_index}."
            )
        return int(matches[0])

    def _search_labels(self, text: str) -> IntArray:
        """Return the indices of the rows whose label equals ``text`` or, if there are none, contains it."""
        if self._labels.dtype.kind in "iu":  # No substring search: a substring of an integer is a different integer.
            label = _parse_integer(text)
            if label is None:
                return np.arange(0)
            return self.find_row_indices(label)
        row_indices = self.find_row_indices(text)
        if len(row_indices) == 1:
            return row_indices
        query = text.casefold()
        label_texts = [_format_label(label).casefold() for label in self._labels.tolist()]
        exact_matches = np.flatnonzero([label_text == query for label_text in label_texts])
        if len(exact_matches):
            return exact_matches
        return np.flatnonzero([query in label_text for label_text in label_texts])
