"""Invalid option values, in assignments and in the constructor."""

import pytest
from traitlets import TraitError

from effect_widgets import ExplainerWidget
from tests.app.helpers import predict_product
from tests.support.widgets import get_open_widget_ids
from tests.widget.helpers import X


@pytest.mark.parametrize(
    ("trait", "value", "message"),
    [
        ("feature", "A", "Did you mean 'a'.*X has: a, b, c"),
        ("row", 120, "from 0 to 119"),
        ("methods", None, "must be a list"),
        ("grid_size", 1, "from 2 to 1,000"),
        ("anchor", "low", "holds numbers"),
        ("methods", ["pdp", "shap"], "cp, ice, pdp, m_plot, ale"),
        ("output", "yes", "The model has: prediction"),
        ("view", "all", "effect, overview, pairs"),
        ("observed", True, "need y"),
        ("selection", [5, 500], "from 0 to 119"),
        ("edits", {"b": "x"}, "holds numbers"),
        ("pinned", range(5), "At most 4"),
        ("pair", ("a", "a"), "two different"),
    ],
)
def test_invalid_value_raises_without_side_effects(make_widget, trait, value, message):
    widget = make_widget(predict_product, X)
    initial_value = getattr(widget, trait)
    widget_count = len(get_open_widget_ids())
    with pytest.raises(TraitError, match=message):
        setattr(widget, trait, value)
    assert getattr(widget, trait) == initial_value
    with pytest.raises(TraitError, match=message):
        ExplainerWidget(predict_product, X, **{trait: value})
    assert len(get_open_widget_ids()) == widget_count
