"""The value of ``selection`` while only a sample of the curves has been computed."""

from collections.abc import Callable, Iterable
from typing import Self

from effect_widgets._typing import IntArray


class PartialSelection(tuple[int, ...]):
    """The row indices selected among the first ``evaluated_row_count`` curves.

    It compares by identity, since the same indices on a sample can complete to different final selections.
    """

    evaluated_row_count: int
    select_from_all_rows: Callable[[], IntArray]
    final_row_indices: tuple[int, ...] | None = None

    def __new__(
        cls, row_indices: Iterable[int], evaluated_row_count: int, select_from_all_rows: Callable[[], IntArray]
    ) -> Self:
        selection = super().__new__(cls, row_indices)
        selection.evaluated_row_count = evaluated_row_count
        selection.select_from_all_rows = select_from_all_rows
        return selection

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = tuple.__hash__
