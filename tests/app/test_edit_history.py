"""Undo and redo of edits, pins and suggestions."""

import numpy as np

from effect_widgets import Explainer
from effect_widgets.app.edit_history import MAX_UNDO_STEPS, get_suggested_changes
from effect_widgets.app.state import AppState
from tests.app.helpers import predict_product
from tests.support.tables import make_normal_table

X = make_normal_table(30)


def create_state(**options):
    return AppState({"model": Explainer(predict_product, X)}).initialize_options(**options)


def read_edits(state):
    return state.row, state.edits, state.typed_edits, state.pinned, state.pinned_edits


def test_suggestion_replaces_previous_one_and_keeps_typed_edits():
    state = create_state(edits={"a": 1, "b": 2})
    state.apply_suggestion({"b": 5, "c": 6})
    assert state.edits == {"a": 1, "b": 5, "c": 6}
    assert get_suggested_changes(state) == {"b": 5, "c": 6}
    state.apply_suggestion({"a": 7})
    assert state.edits == {"a": 7, "b": 2}
    state.apply_suggestion({})
    assert state.edits == {"a": 1, "b": 2}
    assert state.typed_edits is None


def test_suggestion_becomes_typed_edit_after_another_edit():
    state = create_state()
    state.apply_suggestion({"a": 1})
    state.edits = {"a": 1, "b": 2}
    state.edits = {"a": 1}
    state.apply_suggestion({"c": 3})
    assert state.edits == {"a": 1, "c": 3}


def test_pinned_row_keeps_suggestion_apart():
    state = create_state(row=3, pinned=[3], edits={"a": 1})
    state.apply_suggestion({"a": 2})
    state.row = 4
    assert read_edits(state) == (4, {}, None, (3,), {3: {"a": 2}})
    state.row = 3
    state.apply_suggestion({})
    assert read_edits(state) == (3, {"a": 1}, None, (3,), {3: {"a": 1}})


def test_history_ignores_initial_options_and_moves_that_discard_nothing():
    state = create_state(row=3, pinned=[3], edits={"a": 1})
    for row_index in (4, 3, 5):
        state.row = row_index
    state.feature = "b"
    assert not state.edit_history.can_undo
    state.undo_edit()
    state.redo_edit()
    assert read_edits(state) == (5, {}, None, (3,), {3: {"a": 1}})


def test_undo_restores_row_with_equal_edits():
    state = create_state(row=3, edits={"a": 1}, pinned=[4], pinned_edits={4: {"a": 1}})
    state.row = 4
    state.undo_edit()
    assert read_edits(state) == (3, {"a": 1}, None, (4,), {4: {"a": 1}})


def test_history_is_bounded_and_new_edit_clears_redo():
    state = create_state()
    for value in range(MAX_UNDO_STEPS + 5):
        state.edits = {"a": value}
    for _ in range(MAX_UNDO_STEPS + 5):
        state.undo_edit()
    assert state.edits == {"a": 4}
    state.edits = {"b": 0}
    assert not state.edit_history.can_redo


def test_undo_and_redo_retrace_random_changes():
    rng = np.random.default_rng(0)
    state = create_state()
    steps = []
    for _ in range(MAX_UNDO_STEPS):
        before = read_edits(state)
        change = {str(rng.choice(list(X))): int(rng.integers(3))}
        action = rng.integers(5)
        if action == 0:
            state.row = int(rng.integers(4))
        elif action == 1:
            state.edits = state.edits | change
        elif action == 2:
            state.apply_suggestion(change)
        elif action == 3:
            state.pinned = tuple(set(state.pinned) ^ {state.row})
        else:
            state.pinned_edits = dict.fromkeys(state.pinned, change)
        row_index, edits, _, pinned, _ = before
        discards_edits = bool(edits) and row_index not in pinned
        if read_edits(state) != before and (action != 0 or discards_edits):
            steps.append(before)
    assert len(steps) > 100
    final = read_edits(state)
    for expected in reversed(steps):
        state.undo_edit()
        assert read_edits(state) == expected
    assert not state.edit_history.can_undo
    for expected in [*steps[1:], final]:
        state.redo_edit()
        assert read_edits(state) == expected
