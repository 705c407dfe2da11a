"""The findings and differences in the overview, and what a click on a tile opens."""

import html
import re
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer, ExplainerWidget
from effect_widgets.app.plan import overview as overview_plan
from effect_widgets.progress import raise_if_cancelled
from effect_widgets.results.findings import Finding, build_findings_frame
from tests.app.helpers import wait_for_worker_exit
from tests.support.planted_faults import make_planted_table, predict_planted
from tests.support.waiting import wait_until
from tests.support.widgets import collect_html, find_control, find_mark

X, y = make_planted_table()
OPTIONS = {"view": "overview", "plausibility": False, "grid_size": 8}


def read_text(widget):
    return html.unescape(collect_html(widget))


def get_tiles(widget):
    overview, _ = widget._controller.wait_for_final_plot()
    return {tile.feature_name: tile for tile in overview.tiles}


def open_tile(widget, feature_name):
    find_control(widget, f"Open {feature_name}").click()
    widget.wait()


def create_diagnosed_explainer(model, table, diagnose):
    """Return an explainer whose findings are those of ``diagnose(explainer)``."""

    class DiagnosedExplainer(Explainer):
        def diagnose_model(self):
            return build_findings_frame(diagnose(self), "Checked for nothing.")

    return DiagnosedExplainer(model, table)


def test_findings_mark_rank_and_open_tiles(make_widget):
    widget = make_widget(predict_planted, X, y, methods=["cp"], slopes=True, anchor=0.5, **OPTIONS)
    findings = widget.explainer.diagnose_model()
    assert list(zip(findings.kind, findings.feature, strict=True)) == [("sentinel", "income"), ("misfit", "load")]
    tiles = get_tiles(widget)
    assert [(name, tile.has_findings) for name, tile in tiles.items()] == [
        ("size", False),
        ("income", True),
        ("load", True),
    ]
    assert tiles["income"].finding_label == "missing code? −999"
    assert re.fullmatch(r"misfit, 0\.[78]\d* to 1", tiles["load"].finding_label)
    assert all(text in read_text(widget) for text in [*findings.message, findings.attrs["note"]])
    widget.rank_by = "findings"
    assert list(get_tiles(widget)) == ["income", "load", "size"]

    open_tile(widget, "income")
    assert (widget.view, widget.feature, widget.at, widget.slopes) == ("effect", "income", -999, False)
    assert widget.methods == ("cp", "pdp")
    assert findings.message[0] in read_text(widget)
    assert "−999" in widget.figure.axes[0].tick_labels.values()
    assert find_mark(widget, "location").x[0] == find_mark(widget, "at").x[0]
    widget.at = 100
    assert findings.message[0] in read_text(widget.wait())

    widget.view = "overview"
    open_tile(widget.wait(), "load")
    assert widget.results.keys() >= {"m_plot", "observed"}
    assert widget.anchor is None
    assert np.nanmin(find_mark(widget, "finding-interval").x) == pytest.approx(0.8, abs=0.05)
    widget.feature = "size"
    widget.feature = "load"
    assert "Suspected fault" not in read_text(widget.wait())


@pytest.mark.parametrize("x", ["rare", np.nan])
def test_tile_opens_category_on_axis_even_if_previous_feature_had_it(make_widget, x):
    labels = [*np.repeat([f"c{index}" for index in range(120)], 2), "rare", None]
    table = pd.DataFrame({"first": labels, "second": labels[1:] + labels[:1]})
    finding = Finding("reversal", "second", x, 1.0, "<b>Text</b>")
    explainer = create_diagnosed_explainer(lambda X: 1.0 * (X.second == "rare"), table, lambda _: [finding])
    widget = make_widget(explainer, feature="first", at=x, **OPTIONS)
    assert "<b>Text" not in collect_html(widget)
    open_tile(widget, "second")
    assert widget.at is x
    assert ("rare" in widget.results["pdp"].grid) == (x == "rare")
    assert "Suspected fault. &lt;b&gt;Text" in collect_html(widget)


@pytest.mark.slow
def test_refit_and_output_change_drop_findings(make_widget):
    targets = pd.DataFrame({"uses": X.income / 300, "ignores": X["size"]})
    model = LinearRegression().fit(X, targets)
    widget = make_widget(model, X, output_names=list(targets), **OPTIONS)
    open_tile(widget, "income")
    assert "Suspected fault" in read_text(widget)
    model.fit(X, 2 * targets)
    assert "Suspected fault" not in read_text(widget.wait())
    widget.view = "overview"
    (message,) = widget.explainer.diagnose_model().message
    assert message in read_text(widget.wait())
    open_tile(widget, "income")
    widget.output = "ignores"
    assert "Suspected fault" not in read_text(widget.wait())
    widget.view = "overview"
    assert message not in read_text(widget.wait())


def test_diagnosis_follows_final_tiles_and_can_be_stopped(make_widget):
    has_started = threading.Event()
    may_finish = threading.Event()

    def diagnose(_):
        has_started.set()
        while not may_finish.wait(0.002):
            raise_if_cancelled()
        return []

    widget = make_widget(create_diagnosed_explainer(predict_planted, X, diagnose), wait=False, **OPTIONS)
    wait_until(has_started.is_set)
    assert "· 400 rows" in read_text(widget)
    find_control(widget, "Stop").click()
    wait_for_worker_exit()
    assert "Not yet checked for faults." in read_text(widget)
    may_finish.set()
    find_control(widget, "Continue").click()
    assert "found nothing. That is no sign-off." in read_text(widget.wait())


@pytest.mark.slow
def test_slow_model_is_diagnosed_only_on_request(make_widget, monkeypatch):
    monkeypatch.setattr(overview_plan, "_MAX_DIAGNOSED_CALL_SECONDS", 0.0)
    widget = make_widget(predict_planted, X, **OPTIONS)
    assert "Not checked for faults, since each call of the model is slow." in read_text(widget)
    assert "diagnose_model" not in widget.code()
    for rank_by in ("findings", "pdp"):
        widget.rank_by = rank_by
        assert get_tiles(widget)["income"].has_findings


@pytest.mark.slow
def test_findings_name_their_model_and_failed_check_is_stated(make_widget):
    finding = Finding("reversal", "load", 0.5, 1.0, "It turns.")
    key_finding = Finding("identifier", "no tile", None, 1.0, "It is a key.")
    explainer = create_diagnosed_explainer(predict_planted, X, lambda item: findings_by_size[item.n_rows]())
    findings_by_size = {100: list, 120: lambda: 1 / 0, 180: lambda: [key_finding, finding]}
    segments = explainer.split(np.repeat(["a", "b", "c"], [100, 120, 180]))
    widget = make_widget(segments, rank_by="findings", **OPTIONS)
    tiles = get_tiles(widget)
    assert list(tiles) == ["load", "size", "income"]
    assert tiles["load"].finding_label == "c: turns back at 0.5"
    for text in ("For c: It is a key.", "2 features for a, c.", "Not checked for faults (b), since the check failed."):
        assert text in read_text(widget)
    open_tile(widget, "load")
    assert widget.model == "c"
    assert "For c: It turns." in read_text(widget)


def test_difference_ranks_opens_and_follows_refit_of_other_model(make_widget):
    table = pd.DataFrame({"a": np.arange(40) % 5, "b": np.arange(40) // 5, "c": np.arange(40) % 3 // 2})
    old = LinearRegression().fit(table[["a", "b"]], table.a + table.b)
    new = LinearRegression().fit(table, table.a + 1.1 * table.b + 3 * table.c)
    widget = make_widget({"old": old, "new": new}, table, rank_by="difference", **OPTIONS)
    overview, _ = widget._controller.wait_for_final_plot()
    expected = {"c": 3 * table.c.std(ddof=0), "b": 0.1 * table.b.std(ddof=0), "a": 0}
    assert overview.ranked_features == list(expected)
    assert overview.scores_by_feature == pytest.approx(expected, abs=1e-9)
    lines = {layer.label: layer for layer in overview.tiles[1].scene.legend_layers}
    assert_allclose(np.diff(lines["PDP, old"].y), 1)
    assert_allclose(np.diff(lines["PDP, new"].y), 1.1)
    assert [tile.difference_label for tile in overview.tiles[::2]] == ["shape differs most at 1", "same shape"]

    new.fit(table, 5 * table.a + table.b + table.c)
    assert list(get_tiles(widget))[:2] == ["a", "c"]
    open_tile(widget, "c")
    assert widget.at == 1
    assert "differ most at c = 1, where the PDP of new minus that of old is 0.675 above its mean" in read_text(widget)
    new.fit(table, table.a)
    assert "differ most" not in read_text(widget.wait())


def test_difference_needs_models_of_one_output(make_widget):
    with pytest.raises(ValueError, match="compares models or segments, but the widget has one"):
        ExplainerWidget(predict_planted, X, rank_by="difference")
    explainer = Explainer(lambda table: table[["size", "load"]], X[:12])
    widget = make_widget({name: explainer.for_output(name) for name in explainer.outputs}, **OPTIONS)
    assert "difference" not in find_control(widget, "Rank by")._options_values
    widget = make_widget({"a": explainer, "b": explainer}, show_all_outputs=True, methods=["pdp"], plausibility=False)
    widget.rank_by = "difference"
    assert not widget.show_all_outputs
    widget.show_all_outputs = True
    assert widget.rank_by == "pdp"
