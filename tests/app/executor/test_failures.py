"""A view is drawn without the calls that fail, and names them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from effect_widgets import Explainer
from effect_widgets.app import refinement
from effect_widgets.effects.intervals.bootstrap import BootstrapRefits
from effect_widgets.widget.controls.status_bar import StatusBar
from tests.app.helpers import predict_product, wait_for_worker_exit
from tests.support.tables import make_normal_table
from tests.support.widgets import collect_html, find_mark

X = make_normal_table(60)
OPTIONS = {"grid_size": 8, "plausibility": False}


def reject_edits_of_a(table):
    if not table.a.isin(X.a).all():
        raise LookupError("unknown value of a")
    return predict_product(table)


def fail_method(monkeypatch, method_name):
    """Make the planned calls of ``Explainer.<method_name>`` raise ``ArithmeticError``."""

    def raise_error(*args, **kwargs):
        raise ArithmeticError(f"{method_name} failed")

    raise_error.__name__ = method_name
    monkeypatch.setattr(Explainer, method_name, raise_error)


@pytest.fixture
def status_messages(monkeypatch):
    """Record every message that a status bar displays."""
    messages = []
    show_status = StatusBar.show_status

    def record_message(status_bar, *args):
        show_status(status_bar, *args)
        messages.append(status_bar.message_html.value)

    monkeypatch.setattr(StatusBar, "show_status", record_message)
    return messages


def make_rare_claims():
    """Return policies whose base region has one claim, which is outside the sample of 13 rows."""
    table = pd.DataFrame({"region": np.tile(["base", "other"], 200), "exposure": 1.0})
    claims = pd.Series((table.region == "other") * 1.0)
    sampled_rows = Explainer(lambda X: X.exposure, table).sample(13).ice("region").rows
    claims[np.setdiff1d(np.arange(0, 400, 2), sampled_rows)[0]] = 1.0
    return table, claims


def make_ratio_widget(make_widget, monkeypatch, claims, table, **options):
    monkeypatch.setattr(refinement, "MAX_INITIAL_SAMPLE_SIZE", 13)
    options |= {"exposure": "exposure", "anchor": "base", "ratio": True, "plausibility": False}
    return make_widget(lambda X: np.where(X.region == "base", 0.005, 1.0) * X.exposure, table, claims, **options)


def test_failure_on_interim_sample_is_not_reported(make_widget, monkeypatch, status_messages):
    table, claims = make_rare_claims()
    widget = make_ratio_widget(make_widget, monkeypatch, claims, table)
    with pytest.raises(ValueError, match="Ratios need positive"):
        widget.explainer.sample(13).observed("region", anchor="base", ratio=True)
    assert widget.error is None
    assert_allclose(widget.results["observed"].values, [1, 200])
    assert not any("ew-error" in message for message in status_messages)


def test_pause_names_part_that_failed_on_interim_sample(make_widget, monkeypatch):
    table, claims = make_rare_claims()
    widget = make_ratio_widget(make_widget, monkeypatch, claims, table, time_budget=1e-9, wait=False)
    wait_for_worker_exit()
    assert widget.error is None
    assert "as it failed on this sample: Observed." in collect_html(widget)
    assert "observed" in widget.wait().results


def test_failure_on_all_rows_is_named_everywhere(make_widget, monkeypatch, tmp_path):
    table, claims = make_rare_claims()
    widget = make_ratio_widget(make_widget, monkeypatch, claims * (table.region == "other"), table)
    assert "Ratios need positive" in str(widget.error)
    assert list(widget.results) == ["cp", "ice", "pdp", "m_plot"]
    assert_allclose(widget.results["pdp"].values, [1, 200])
    assert "Left out: Observed." in collect_html(widget)
    assert "Left out because of ValueError: Observed." in widget._build_snapshot()[1]
    assert "# Left out because of ValueError: ex.observed(" in widget.code()
    with pytest.warns(RuntimeWarning, match="ValueError: Observed"):
        path = widget.save(tmp_path / "curves.csv")
    assert "PDP" in set(pd.read_csv(path).curve)

    widget.ratio = False
    assert widget.wait().error is None
    assert "ew-error" not in collect_html(widget)


def test_failed_row_curve_keeps_card_and_other_curves(make_widget):
    widget = make_widget(reject_edits_of_a, X, methods=["cp", "ice", "pdp", "m_plot"], row=3, **OPTIONS)
    assert isinstance(widget.error, LookupError)
    assert list(widget.results) == ["m_plot"]
    assert_allclose(find_mark(widget, "m_plot").y, Explainer(predict_product, X).m_plot("a", bins=3).values)
    assert "Left out: ICE, PDP, CP." in collect_html(widget)
    assert (
        f"{predict_product(X)[3]:.3g}"[:-1].replace("-", "−") in widget._controller.effect_panel._row_panel.card.value
    )


def test_failure_of_undrawn_call_is_not_reported(make_widget):
    widget = make_widget(reject_edits_of_a, X, methods=["m_plot"], **OPTIONS)
    assert widget.error is None
    assert list(widget.results) == ["m_plot"]


def test_view_without_any_curve_fails_as_a_whole(make_widget):
    widget = make_widget(reject_edits_of_a, X, **OPTIONS)
    assert isinstance(widget.error, LookupError)
    assert widget.results == {}
    assert "Nothing is drawn" in collect_html(widget)


@pytest.mark.parametrize("selected_model", ["good", "bad"])
def test_failed_model_keeps_other_models(make_widget, selected_model):
    models = {"bad": reject_edits_of_a, "good": predict_product}
    widget = make_widget(models, X, model=selected_model, methods=["cp", "pdp"], **OPTIONS)
    assert widget.results_by_model["bad"] == {}
    assert_allclose(
        widget.results_by_model["good"]["pdp"].values, Explainer(predict_product, X).pdp("a", grid=8).values
    )
    assert "Left out: PDP of bad, CP of bad." in collect_html(widget)
    assert "CP, row 0, good" in widget._controller.effect_panel.canvas.legend.value


def test_unavailable_model_is_left_out_until_it_recovers(make_widget):
    service = {"is_up": True}

    def call_service(table):
        if not service["is_up"]:
            raise ConnectionError("service is down")
        return table.a

    widget = make_widget({"local": predict_product, "remote": call_service}, X, methods=["pdp"], **OPTIONS)
    service["is_up"] = False
    for _ in range(2):  # First its cached predictions cannot be verified, and then it cannot be set up.
        assert isinstance(widget.wait().error, ConnectionError)
        assert [list(results) for results in widget.results_by_model.values()] == [["pdp"], []]
        widget.refresh()
        wait_for_worker_exit()
    service["is_up"] = True
    assert widget.wait().error is None
    assert_allclose(widget.results_by_model["remote"]["pdp"].values, widget.results["pdp"].grid)


@pytest.mark.parametrize(
    ("method_name", "options", "part_name", "false_text"),
    [
        ("crossings", {"threshold": 0.0}, "the changes that cross the threshold", "Looking for"),
        ("regions", {"regions": True}, "the regions", "No region"),
        ("groups", {"color_by": "b"}, "the colouring by b", "…"),
        ("contrast", {"selection": [1, 2]}, "the comparison of the selected rows", "No one feature"),
        ("plausible", {"plausibility": True, "why": True}, "the check for unrealistic rows", "Looking at"),
        ("verdict", {"plausibility": True}, "the check whether unrealistic rows", "Checking"),
        ("disagreement", {"rank_colors": True}, "the ranking in Colour by", "…"),
        ("interactions", {"view": "pairs"}, "the ranking of pairs", "Ranking the pairs"),
    ],
)
@pytest.mark.slow
def test_failed_call_is_named_beside_plot(make_widget, monkeypatch, method_name, options, part_name, false_text):
    fail_method(monkeypatch, method_name)
    widget = make_widget(predict_product, X, **OPTIONS | options)
    assert str(widget.error) == f"{method_name} failed"
    assert widget.results["pdp"].n_rows == len(X)
    html = collect_html(widget)
    assert f"Left out: {part_name}" in html
    assert false_text not in html.partition("</details>")[2]


def test_next_job_retries_failed_call(make_widget, monkeypatch):
    is_failing = [True]

    class FlakyExplainer(Explainer):
        def pdp(self, *args, **kwargs):
            if is_failing[0]:
                raise TimeoutError
            return super().pdp(*args, **kwargs)

    widget = make_widget(FlakyExplainer(predict_product, X), **OPTIONS)
    assert isinstance(widget.error, TimeoutError)
    is_failing[0] = False
    widget.row = 1
    wait_for_worker_exit()
    assert widget.error is None
    assert "pdp" in widget.results


@pytest.mark.parametrize("rank_by", ["pdp", "row"])
@pytest.mark.slow
def test_overview_keeps_other_tiles(make_widget, tmp_path, rank_by):
    widget = make_widget(reject_edits_of_a, X, view="overview", rank_by=rank_by)
    html = collect_html(widget)
    assert "Left out: the plot of a" in html
    assert "so far" not in html
    with pytest.warns(RuntimeWarning):
        assert set(pd.read_csv(widget.save(tmp_path / "tiles.csv")).feature) == {"b", "c"}
    namespace = {"model": reject_edits_of_a, "X": X}
    exec(widget.code().partition("plot(")[0], namespace)
    assert [summary.curve.feature for summary in namespace["results"][:2]] == ["b", "c"]


class FragileRegression(LinearRegression):
    """Predicts edited rows only after a fit to every row."""

    def fit(self, X, y):
        self.row_count_ = len(X)
        return super().fit(X, y)

    def predict(self, table):
        if self.row_count_ < len(X) and not table.a.isin(X.a).all():
            raise MemoryError
        return super().predict(table)


@pytest.mark.parametrize("failing_step", ["fit", "predict"])
@pytest.mark.slow
def test_failed_refit_band_keeps_curve(make_widget, monkeypatch, failing_step):
    def raise_error(*args):
        raise MemoryError

    if failing_step == "fit":
        monkeypatch.setattr(BootstrapRefits, "run_next_step", raise_error)
    y = predict_product(X)
    model = FragileRegression().fit(X, y)
    widget = make_widget(model, X, y, refit_bands=True, **OPTIONS)
    assert isinstance(widget.error, MemoryError)
    assert "Left out: the refit band." in collect_html(widget)
    expected = Explainer(model, X, y).pdp("a", grid=8)
    assert_allclose(widget.results["pdp"].upper, expected.upper)
    assert widget.results["pdp"].band_note == expected.band_note
