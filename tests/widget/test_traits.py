"""The public attributes of ExplainerWidget, and the traitlets behavior of its options."""

import gc
import weakref

import ipywidgets as ipw
import numpy as np
import pandas as pd
import pytest
import traitlets

from effect_widgets import Explainer, ExplainerWidget
from effect_widgets.app.scheduler import Scheduler
from effect_widgets.settings import OPTIONS
from tests.support.widgets import find_control, get_open_widget_ids

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
DOCUMENTED_PROPERTIES = {
    "results",
    "results_by_model",
    "results_by_output",
    "explainer",
    "figure",
    "error",
    "own_outputs",
    "typed_edits",
    "opened_tile",
}
DOCUMENTED_METHODS = {"wait", "plot", "save", "to_html", "code", "refresh"}


def predict_product(table):
    return table.a * table.b


@pytest.fixture
def explainer_widget():
    widget = ExplainerWidget(predict_product, X, grid_size=5, plausibility=False).wait()
    yield widget
    widget.close()


@pytest.fixture
def submitted_jobs(explainer_widget, monkeypatch):
    """The targets of the jobs submitted after ``explainer_widget`` has drawn its first plot."""
    targets = []
    submit_job = Scheduler.submit_job

    def record_and_submit(scheduler, target, *args, **kwargs):
        targets.append(target)
        submit_job(scheduler, target, *args, **kwargs)

    monkeypatch.setattr(Scheduler, "submit_job", record_and_submit)
    return targets


def record_changes(widget):
    """Return a list that receives (name, old, new) for each change of an option."""
    changes = []
    widget.observe(lambda change: changes.append((change.name, change.old, change.new)), list(OPTIONS))
    return changes


def test_public_attributes_are_documented_or_inherited(explainer_widget):
    box = ipw.VBox()
    added_names = {name for name in set(dir(explainer_widget)) - set(dir(box)) if not name.startswith("_")}
    box.close()
    assert added_names == {*OPTIONS, *DOCUMENTED_PROPERTIES, *DOCUMENTED_METHODS}


def test_own_outputs_reports_different_outputs(explainer_widget):
    explainer = Explainer(lambda table: table[["a", "b"]], X)
    widget = ExplainerWidget({output: explainer.for_output(output) for output in explainer.outputs})
    widget.close()
    assert widget.own_outputs is True
    assert explainer_widget.own_outputs is False


def test_options_are_traits_with_help(explainer_widget):
    assert set(explainer_widget.trait_names()) == {*OPTIONS, *ipw.VBox.class_trait_names()}
    assert all(explainer_widget.traits()[name].help for name in OPTIONS)
    assert explainer_widget.trait_metadata("feature", "help") == "The feature to vary"
    assert not set(OPTIONS) & set(explainer_widget.get_state())


def test_set_trait_stores_normalized_value(explainer_widget):
    explainer_widget.set_trait("methods", ["pdp", "ale", "pdp"])
    assert explainer_widget.trait_values()["methods"] == ("pdp", "ale")
    assert {"pdp", "ale"} <= explainer_widget.wait().results.keys()


def test_constructor_accepts_layout():
    widget = ExplainerWidget(predict_product, X, layout={"width": "500px"})
    assert widget.layout.width == "500px"
    widget.close()


@pytest.mark.parametrize("assign", [setattr, ExplainerWidget.set_trait])
def test_invalid_assignment_keeps_old_value(explainer_widget, submitted_jobs, assign):
    changes = record_changes(explainer_widget)
    with pytest.raises(traitlets.TraitError, match="from 0 to 39") as error_info:
        assign(explainer_widget, "row", 40)
    assert isinstance(error_info.value, ValueError)
    assert explainer_widget.row == 0
    assert changes == []
    assert submitted_jobs == []


def test_unchanged_value_submits_no_job(explainer_widget, submitted_jobs):
    explainer_widget.feature = "a"
    explainer_widget.time_budget = 5
    assert submitted_jobs == []


def test_dependent_options_notify_before_their_parent(explainer_widget, submitted_jobs):
    explainer_widget.anchor = 0.5
    explainer_widget.grid = [0, 1]
    explainer_widget.color_by = "b"
    submitted_jobs.clear()
    changes = record_changes(explainer_widget)
    explainer_widget.feature = "b"
    assert changes == [
        ("anchor", 0.5, X.b.min()),
        ("grid", (0, 1), None),
        ("color_by", "b", None),
        ("feature", "a", "b"),
    ]
    assert len(submitted_jobs) == 1


def test_row_change_restores_pinned_edits(explainer_widget):
    explainer_widget.pinned = [0]
    explainer_widget.edits = {"b": 2.0}
    changes = record_changes(explainer_widget)
    explainer_widget.row = 1
    explainer_widget.row = 0
    assert changes == [("edits", {"b": 2.0}, {}), ("row", 0, 1), ("edits", {}, {"b": 2.0}), ("row", 1, 0)]


def test_assignment_in_observer_shares_job(explainer_widget, submitted_jobs):
    explainer_widget.observe(lambda _: setattr(explainer_widget, "grid_size", 7), "feature")
    explainer_widget.feature = "b"
    assert len(submitted_jobs) == 1
    assert len(explainer_widget.wait().results["pdp"].grid) == 7


def test_control_notifies_widget_observers(explainer_widget, submitted_jobs):
    changes = []
    explainer_widget.observe(changes.append, "row")
    find_control(explainer_widget, "Row").value = 7
    assert changes == [{"name": "row", "old": 0, "new": 7, "owner": explainer_widget, "type": "change"}]
    assert len(submitted_jobs) == 1


def test_worker_notifies_widget_observers(explainer_widget):
    changes = record_changes(explainer_widget)
    explainer_widget.go_to = "highest"
    explainer_widget.wait()
    assert changes == [
        ("go_to", None, "highest"),
        ("go_to", "highest", None),
        ("row", 0, predict_product(X).argmax()),
    ]


@pytest.mark.parametrize("create_link", [ipw.link, traitlets.link])
def test_link_propagates_both_ways(explainer_widget, create_link):
    slider = ipw.IntSlider(3, max=39)
    link = create_link((slider, "value"), (explainer_widget, "row"))
    assert explainer_widget.row == 3
    explainer_widget.row = 4
    assert slider.value == 4
    slider.value = 5
    assert explainer_widget.row == 5
    link.unlink()
    slider.value = 6
    assert explainer_widget.row == 5
    slider.close()


def test_dlink_propagates_dependent_option(explainer_widget):
    explainer_widget.at = 0.5
    label = ipw.Label()
    ipw.dlink((explainer_widget, "at"), (label, "value"), str)
    explainer_widget.feature = "b"
    assert label.value == "None"
    label.close()


def test_hold_defers_validation_and_submits_one_job(explainer_widget, submitted_jobs):
    changes = record_changes(explainer_widget)
    with explainer_widget.hold_trait_notifications():
        explainer_widget.pinned_edits = {3: {"b": 2.0}}  # Invalid until row 3 is pinned.
        explainer_widget.pinned = [3]
        explainer_widget.anchor = 0.5
        explainer_widget.feature = "b"
        assert changes == []
        assert submitted_jobs == []
    assert [name for name, _, _ in changes] == ["pinned_edits", "pinned", "anchor", "feature"]
    assert explainer_widget.pinned == (3,)
    assert explainer_widget.anchor == 0.5
    assert len(submitted_jobs) == 1


def test_hold_rolls_back_every_trait_on_error(explainer_widget, submitted_jobs):
    changes = record_changes(explainer_widget)
    with pytest.raises(traitlets.TraitError, match="from 0 to 39"), explainer_widget.hold_trait_notifications():
        explainer_widget.box_style = "info"
        explainer_widget.feature = "b"
        explainer_widget.row = 40
    assert (explainer_widget.box_style, explainer_widget.feature, explainer_widget.row) == ("", "a", 0)
    assert changes == []
    assert submitted_jobs == []


def test_closed_widget_validates_without_submitting(explainer_widget, submitted_jobs):
    explainer_widget.close()
    explainer_widget.row = 3
    with pytest.raises(traitlets.TraitError):
        explainer_widget.row = 40
    assert explainer_widget.row == 3
    assert submitted_jobs == []


def test_closed_widget_is_garbage_collected():
    gc.collect()  # This closes the undisplayed widgets of earlier tests.
    open_ids = get_open_widget_ids()
    widget = ExplainerWidget(predict_product, X, view="overview").wait()
    reference = weakref.ref(widget)
    widget.close()
    del widget
    gc.collect()
    assert reference() is None
    assert get_open_widget_ids() == open_ids


def test_subclass_observer_can_read_explainer_during_construction():
    observed_row_counts = []

    class ObservingWidget(ExplainerWidget):
        @traitlets.observe("feature")
        def _record_row_count(self, _):
            observed_row_counts.append(self.explainer.n_rows)

    ObservingWidget(predict_product, X, feature="b").close()
    assert observed_row_counts == [40]
