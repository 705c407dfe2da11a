"""The declared invalidation scopes agree with the plan."""

import pytest

from effect_widgets import Explainer
from effect_widgets.app.plan import build_plan
from effect_widgets.app.state import AppState
from effect_widgets.methods import SELECTABLE_METHODS
from effect_widgets.settings import OPTIONS, freeze_settings
from tests.app.mixed_table import X, Y, predict_unbounded

NON_DEFAULT_VALUES = {
    **{name: not option.initial_value for name, option in OPTIONS.items() if isinstance(option.initial_value, bool)},
    "row": 5,
    "max_lines": 9,
    "x_axis": "log",
    "edits": {"b": 1},
    "pinned": (4,),
    "pinned_edits": {},
    "threshold": 1.5,
    "go_to": "lowest",
    "at": 0.5,
    "page": 1,
    "time_budget": 1,
}


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.invalidation_scope != "results"])
def test_option_preserves_calls_outside_invalidation_scope(name):
    explainers = {None: Explainer(predict_unbounded, X, Y)}

    def list_calls_outside_scope(**changes):
        state = AppState(explainers).initialize_options(methods=SELECTABLE_METHODS, **changes)
        calls = build_plan(freeze_settings(state), explainers, 240, 240, lambda _: None)
        return [call for call in calls if call.stage == "curves" or OPTIONS[name].invalidation_scope != "details"]

    assert list_calls_outside_scope(**{name: NON_DEFAULT_VALUES[name]}) == list_calls_outside_scope()
