"""The edits and pins that the documentation promises after each action, computed without the package."""

from copy import deepcopy
from dataclasses import dataclass, field


@dataclass
class ExpectedEdits:
    """The displayed row, the pins, and by row the typed edits and the applied suggestion."""

    row: int = 0
    pinned: tuple = ()
    typed: dict = field(default_factory=dict)
    suggested: dict = field(default_factory=dict)

    def get_edits(self, row_index):
        return self.typed.get(row_index, {}) | self.suggested.get(row_index, {})


class EditRecord:
    """The ``current`` expected edits, and their undo and redo stacks."""

    def __init__(self):
        self.current = ExpectedEdits()
        self._undo_stack = []
        self._redo_stack = []

    def _apply_changes(self, **changes):
        """Replace fields of ``current``. Only the displayed row and the pinned ones keep their edits."""
        previous = self.current
        current = ExpectedEdits(**deepcopy(vars(previous)) | changes)
        retained_rows = (current.row, *current.pinned)
        current.typed = {row: edits for row, edits in current.typed.items() if edits and row in retained_rows}
        current.suggested = {row: edits for row, edits in current.suggested.items() if edits and row in retained_rows}
        if vars(current) != vars(previous) | {"row": current.row}:
            self._undo_stack.append(previous)
            self._redo_stack.clear()
        self.current = current

    def move_to_row(self, row_index):
        self._apply_changes(row=row_index)

    def set_pinned(self, pinned):
        self._apply_changes(pinned=pinned)

    def type_edits(self, edits):
        """Make ``edits`` the typed edits of the displayed row, unless the row already has exactly those values."""
        current = self.current
        if edits != current.get_edits(current.row):
            self._apply_changes(
                typed=current.typed | {current.row: edits}, suggested=current.suggested | {current.row: {}}
            )

    def apply_suggestion(self, changes):
        current = self.current
        if changes.items() <= current.typed.get(current.row, {}).items():
            changes = {}
        self._apply_changes(suggested=current.suggested | {current.row: changes})

    def reset_row(self):
        current = self.current
        self._apply_changes(
            pinned=tuple(row for row in current.pinned if row != current.row),
            typed=current.typed | {current.row: {}},
            suggested=current.suggested | {current.row: {}},
        )

    def undo_step(self):
        self._move_current(self._undo_stack, self._redo_stack)

    def redo_step(self):
        self._move_current(self._redo_stack, self._undo_stack)

    def _move_current(self, source, target):
        if source:
            target.append(self.current)
            self.current = source.pop()
