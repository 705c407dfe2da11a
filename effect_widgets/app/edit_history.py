"""Snapshots of the edits and pins, and the stacks that undo and redo changes to them."""

from collections import deque
from collections.abc import Hashable
from typing import Any, NamedTuple

from effect_widgets.settings import Settings

type RowEdits = dict[Hashable, Any]

MAX_UNDO_STEPS = 200


class AppliedSuggestion(NamedTuple):
    """Suggested ``changes`` on top of ``typed_edits``. A typed value that they override returns without them."""

    typed_edits: RowEdits
    changes: RowEdits

    @property
    def edits(self) -> RowEdits:
        return self.typed_edits | self.changes


def get_suggested_changes(settings: Settings) -> RowEdits:
    """Return those of ``settings.edits`` that come from the applied suggestion."""
    typed_edits = settings.typed_edits
    if typed_edits is None:
        return {}
    return {name: value for name, value in settings.edits.items() if (name, value) not in typed_edits.items()}


class EditSnapshot(NamedTuple):
    """The displayed row, the pins, and the edits of those rows. A row without edits or a suggestion has no entry."""

    row: int
    pinned: tuple[int, ...]
    edits_by_row: dict[int, RowEdits]
    suggestions_by_row: dict[int, AppliedSuggestion]


class EditHistory:
    """The current snapshot, and those before and after it."""

    def __init__(self, current: EditSnapshot) -> None:
        self._current = current
        self._undo_stack: deque[EditSnapshot] = deque(maxlen=MAX_UNDO_STEPS)
        self._redo_stack: deque[EditSnapshot] = deque()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    def record_snapshot(self, snapshot: EditSnapshot) -> None:
        """Make ``snapshot`` current. A move to another row is a step only if it discards edits."""
        if snapshot != self._current._replace(row=snapshot.row):
            self._undo_stack.append(self._current)
            self._redo_stack.clear()
        self._current = snapshot

    def undo_step(self) -> EditSnapshot:
        """Make the previous snapshot current if there is one, and return the current one."""
        return self._move_current(self._undo_stack, self._redo_stack)

    def redo_step(self) -> EditSnapshot:
        """Make the last undone snapshot current if there is one, and return the current one."""
        return self._move_current(self._redo_stack, self._undo_stack)

    def _move_current(self, source: deque[EditSnapshot], target: deque[EditSnapshot]) -> EditSnapshot:
        if source:
            target.append(self._current)
            self._current = source.pop()
        return self._current
