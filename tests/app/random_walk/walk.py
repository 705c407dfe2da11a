"""Seeded random actions on a widget. Those on edits and pins use its controls, and are copied to an ``EditRecord``."""

import random

import ipywidgets as ipw

from tests.app.random_walk.edit_record import EditRecord
from tests.app.random_walk.scenarios import CLASSES, ROW_COUNT, SEASONS, STYLES, X, Y
from tests.support.widgets import find_control, get_tooltip, iter_descendants

_VALUES_BY_FEATURE = {
    "size": [-1.5, 0.125, 0.875, 4.0],
    "load": [-2.125, 0.375, 1.625],
    "age": [0, 3, 7, 11],
    "style": STYLES,
    "season": SEASONS,
}
_VISITED_ROWS = (0, 1, 2, 3, int(X.load.isna().argmax()), int(X["style"].isna().argmax()), ROW_COUNT - 1)
_METHODS = ("cp", "ice", "pdp", "m_plot", "ale")
_FLAG_PROBABILITIES = {
    "ratio": 0.6,
    "bands": 0.5,
    "refit_bands": 0.3,
    "observed": 0.4,
    "slopes": 0.15,
    "zoom": 0.3,
    "why": 0.3,
    "plausibility": 0.6,
    "regions": 0.3,
    "row_profiles": 0.5,
    "show_all_outputs": 0.5,
}
_MAX_PINNED_ROWS = 4
_SLOW_CALL_SECONDS = 0.004


class RandomWalk:
    """Applies random actions to ``widget``, which displays ``scenario``."""

    def __init__(self, widget, scenario, seed):
        self.widget = widget
        self.scenario = scenario
        self.edit_record = EditRecord()
        self.action_log = []
        self._rng = random.Random(seed)
        self._effect_box = widget._controller.effect_panel.box
        find_control(self._effect_box, "Edit").value = True
        self._weights_by_action = {
            self._set_option: 8,
            self._set_flag: 7,
            self._set_view: 2,
            self._rank_features: 1,
            self._open_first_tile: 2,
            self._move_to_row: 3,
            self._type_edit: 4,
            self._toggle_suggestion: 4,
            self._toggle_pin: 3,
            self._reset_row: 0.5,
            self._undo_step: 2,
            self._redo_step: 1,
            self._select_by_rank: 1,
            self._refit_model: 1.5,
            self._set_model_delay: 1,
        }

    def run_step(self):
        """Apply up to four actions without waiting between them, and then wait for the final plot."""
        actions = list(self._weights_by_action)
        weights = list(self._weights_by_action.values())
        for action in self._rng.choices(actions, weights, k=self._rng.choice([1, 2, 4])):
            self.action_log.append(action.__name__)
            action()
        self.widget.wait()

    def _assign_trait(self, name, value):
        self.action_log.append(f"{name} = {value!r}")
        setattr(self.widget, name, value)

    def _set_option(self):
        rng = self._rng
        feature_values = _VALUES_BY_FEATURE[self.widget.feature]
        values_by_name = {
            "model": list(self.scenario.models),
            "output": CLASSES,
            "feature": list(X),
            "methods": [rng.sample(_METHODS, rng.choice([1, 3, 4])), _METHODS],
            "grid_size": [2, 5, 30],
            "anchor": [None, *feature_values],
            "at": [None, None, *feature_values],
            "threshold": [None, 0.2, 0.4, True],
            "selection": [(), rng.sample(range(ROW_COUNT), rng.choice([1, 30]))],
            "color_by": [None, *X.columns.drop(self.widget.feature)],
            "max_lines": [20, 400],
        }
        name = rng.choice(list(values_by_name))
        self._assign_trait(name, rng.choice(values_by_name[name]))

    def _set_flag(self):
        name = self._rng.choice(list(_FLAG_PROBABILITIES))
        self._assign_trait(name, self._rng.random() < _FLAG_PROBABILITIES[name])
        if name == "ratio" and self.widget.anchor is None:
            self._assign_trait("anchor", self._rng.choice(_VALUES_BY_FEATURE[self.widget.feature]))

    def _set_view(self):
        if self.widget.view == "effect":
            self._assign_trait("view", self._rng.choice(["overview", "pairs"]))
        else:
            self._assign_trait("view", "effect")

    def _rank_features(self):
        self._assign_trait("view", "overview")
        choices = ["pdp", "findings", "difference"] if len(self.scenario.models) > 1 else ["pdp", "findings"]
        self._assign_trait("rank_by", self._rng.choice(choices))

    def _open_first_tile(self):
        """Click the first tile, which may be out of date, if the overview is displayed."""
        if self.widget.view == "overview":
            self.widget._controller.get_panel("overview")._tile_buttons[0].click()

    def _find_effect_control(self, label):
        """Switch to the effect view, and return its control with the description ``label``."""
        self.widget.view = "effect"
        return find_control(self._effect_box, label)

    def _move_to_row(self):
        row_index = self._rng.choice(_VISITED_ROWS)
        self._assign_trait("row", row_index)
        self.edit_record.move_to_row(row_index)

    def _type_edit(self):
        self.widget.view = "effect"
        name = self._rng.choice(list(X))
        value = self._rng.choice(_VALUES_BY_FEATURE[name])
        self.action_log.append(f"{name}: {value!r}")
        controls = iter_descendants(self._effect_box)
        field = next(control for control in controls if get_tooltip(control) == f"A new value of {name}")
        field.value = value if isinstance(field, ipw.Dropdown) else str(value)
        current = self.edit_record.current
        edits = current.get_edits(current.row)
        if edits.get(name, X[name][current.row]) == value:
            return
        edits[name] = value
        if X[name][current.row] == value:
            del edits[name]
        self.edit_record.type_edits(edits)

    def list_suggestions(self):
        """List each displayed button of the list of changes, with the changes that it applies."""
        panel = self.widget._controller.effect_panel._crossings_panel
        group = panel._button_groups[0]
        pairs = zip(group.buttons, group.suggestions, strict=False)
        return [(button, suggestion.changes) for button, suggestion in pairs if button.layout.display != "none"]

    def _toggle_suggestion(self):
        self.widget.view = "effect"
        if self.widget.threshold is None:
            self._assign_trait("threshold", 0.4)
        self.widget.wait()
        if suggestions := self.list_suggestions():
            button, changes = self._rng.choice(suggestions)
            self.action_log.append(button.description)
            self.edit_record.apply_suggestion({} if button.value else changes)
            button.value = not button.value

    def _toggle_pin(self):
        toggle = self._find_effect_control("Pin")
        toggle.value = not toggle.value
        current = self.edit_record.current
        if current.row in current.pinned:
            self.edit_record.set_pinned(tuple(row for row in current.pinned if row != current.row))
        elif len(current.pinned) < _MAX_PINNED_ROWS:
            self.edit_record.set_pinned((*current.pinned, current.row))

    def _reset_row(self):
        self._find_effect_control("Reset").click()
        self.edit_record.reset_row()

    def _undo_step(self):
        self._find_effect_control("Undo").click()
        self.edit_record.undo_step()

    def _redo_step(self):
        self._find_effect_control("Redo").click()
        self.edit_record.redo_step()

    def _select_by_rank(self):
        self._find_effect_control("Select").value = True
        self._find_effect_control("Rank %").value = self._rng.choice([(0, 20), (40, 60), (70, 100)])

    def _refit_model(self):
        """Fit one model to the outcomes with the classes permuted, while a job may still be predicting."""
        model = self._rng.choice(list(self.scenario.models.values()))
        permutation = dict(zip(CLASSES, self._rng.sample(CLASSES, len(CLASSES)), strict=True))
        model.fit(X, Y.map(permutation))

    def _set_model_delay(self):
        delay_seconds = self._rng.choice([0.0, _SLOW_CALL_SECONDS])
        for model in self.scenario.models.values():
            model.delay_seconds = delay_seconds
