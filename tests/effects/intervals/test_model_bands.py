"""Bands from refits and from lists of models, in results, in the widget and in exports."""

import re
import threading

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate

from effect_widgets import Explainer, plot
from tests.effects.intervals.regression_data import GRID, LINEAR_MODEL, X, Y, compute_half_width
from tests.support.exported_code import extract_plotted_data, run_exported_code
from tests.support.waiting import wait_until
from tests.support.widgets import collect_html, find_control, find_mark

# The 0.975 quantile of Student's t with 19 degrees of freedom, for the default of 20 refits.
T_QUANTILE = 2.093024
EXPECTED_BAND_LABELS = {
    "option": "20 halves of 500",
    "explainer": "7 halves",
    "list": "5 models",
    "tables": "of 400 rows",
}


def test_refit_band_is_t_interval_for_all_methods():
    refits = []

    def fit_and_record(X, y):
        refits.append(LinearRegression().fit(X, y))
        return refits[-1]

    explainer = Explainer(lambda X: LINEAR_MODEL.predict(X), X, Y).bootstrap(fit=fit_and_record)
    refits = refits[1:]  # The first is the fit to all the rows.
    slope_half_width = T_QUANTILE * np.std([model.coef_[0] for model in refits], ddof=1)
    assert len(refits) == 20
    centered_curves = [
        explainer.pdp("a", anchor=0),
        explainer.ale("a", anchor=0),
        explainer.sample(9).pdp("a", anchor=0),
        explainer.split(X.c > 0)[True].pdp("a", anchor=0),
        explainer.groups("a", "b", anchor=0)[0].curve,
    ]
    for curve in centered_curves:
        assert_allclose(compute_half_width(curve), slope_half_width * np.abs(curve.grid), rtol=1e-6)
    for curve in (explainer.local_effects("a"), explainer.pdp("a", slopes=True)):
        assert_allclose(compute_half_width(curve), slope_half_width, rtol=1e-6)
    for result in (explainer.m_plot("a"), explainer.pdp(("a", "b"), grid=3), explainer.summary("a").curve):
        assert "cover refitting" in result.band
    assert "sampling of rows" in explainer.observed("a").band
    ax = plot(explainer.pdp("a"), bands=True)
    assert explainer.pdp("a").band in " ".join(text.get_text() for text in ax.texts)


def test_model_list_gives_mean_curve_and_range_band():
    models = cross_validate(RandomForestRegressor(4, random_state=0), X, Y, return_estimator=True)["estimator"]
    explainer = Explainer(models, X, Y, response=np.tanh)
    # The axes are model, grid value and row.
    predictions = np.tanh([[model.predict(X.assign(a=value)) for value in GRID] for model in models])
    expected_ice = predictions.mean(axis=0).T
    model_pdps = predictions.mean(axis=2)
    pdp = explainer.pdp("a", grid=GRID)
    assert_allclose(explainer.ice("a", grid=GRID).values, expected_ice, atol=1e-9)
    assert_allclose(explainer.ceteris_paribus("a", X.iloc[3], grid=GRID).values, expected_ice[3], atol=1e-9)
    assert_allclose(pdp.lower, model_pdps.min(axis=0))
    assert_allclose(pdp.upper, model_pdps.max(axis=0))
    assert pdp.band == "bands run from the lowest to the highest of the 5 models"
    assert explainer.engine.name == "tree"
    models[3].fit(X, -Y)
    assert_allclose(explainer.predictions(), np.tanh([model.predict(X) for model in models]).mean(axis=0), atol=1e-9)


def test_model_list_rejects_empty_list_and_mismatched_outputs():
    with pytest.raises(ValueError, match="empty"):
        Explainer([], X)
    with pytest.raises(ValueError, match="the one at 1 has 0, 1 and the first has 0, 1, 2"):
        Explainer([LogisticRegression().fit(X, np.arange(500) % class_count) for class_count in (3, 2)], X)


def test_widget_responds_during_refits_then_draws_band(make_widget):
    fit_allowed = threading.Event()
    fit_calls = []

    class BlockingRegression(LinearRegression):
        def fit(self, X, y):
            fit_calls.append(fit_allowed.wait(60))
            return super().fit(X, y)

    fit_allowed.set()
    widget = make_widget(BlockingRegression().fit(X, Y), X, Y, methods=["pdp", "ale"])
    assert "band" not in collect_html(widget).lower()
    assert "±" not in collect_html(widget)

    fit_allowed.clear()
    find_control(widget, "Options").value = True
    find_control(widget, "Refit bands").value = True
    widget.feature = "b"
    wait_until(lambda: "At b" in collect_html(widget) and "once the model has been refitted" in collect_html(widget))
    assert not any(mark.labels == ["pdp-band"] and mark.x.size for mark in widget.figure.marks)

    fit_allowed.set()
    widget.wait()
    widget.anchor = 0
    reference_explainer = Explainer(LINEAR_MODEL, X, Y).bootstrap()
    expected_lower = reference_explainer.pdp("b", anchor=0).lower
    assert_allclose(find_mark(widget.wait(), "pdp-band").y[:50], expected_lower, atol=1e-9)
    expected_at_row = reference_explainer.pdp("b", anchor=0, grid=[X.b[0]])
    bounds = re.search(r"PDP:</b> \S+, band (\S+) to ([^<]+)<", collect_html(widget).replace("−", "-")).groups()
    assert_allclose(np.array(bounds, dtype=float), [expected_at_row.lower[0], expected_at_row.upper[0]], atol=2e-3)
    assert "95% bands cover refitting the model, from 20 halves of 500 rows" in collect_html(widget)
    assert len(fit_calls) == 22

    widget.refit_bands = False
    assert "band" not in collect_html(widget.wait()).lower()


@pytest.mark.parametrize("band_source", EXPECTED_BAND_LABELS)
def test_exported_code_and_csv_preserve_band(make_widget, band_source, tmp_path):
    model = LINEAR_MODEL
    row_masks = {"test": np.arange(500) < 100, "train": np.arange(500) >= 100}
    if band_source == "option":
        widget = make_widget(model, X, Y, refit_bands=True)
    elif band_source == "explainer":
        widget = make_widget(Explainer(model, X, Y).bootstrap(7))
    elif band_source == "list":
        model = cross_validate(LINEAR_MODEL, X, Y, return_estimator=True)["estimator"]
        widget = make_widget(model, X, Y)
    else:
        model = LinearRegression().fit(X[100:], Y[100:])
        explainers = {name: Explainer(model, X[mask], Y[mask]) for name, mask in row_masks.items()}
        widget = make_widget(explainers, refit_bands=True)

    namespace = run_exported_code(widget.code(), model=model, X=X, y=Y, members=row_masks)
    namespace["widget"].close()
    assert extract_plotted_data(pyplot.gcf()) == extract_plotted_data(widget.plot().figure)
    expected_label = EXPECTED_BAND_LABELS[band_source]
    assert expected_label in collect_html(widget)
    assert expected_label in pd.read_csv(widget.save(tmp_path / "curves.csv")).band.dropna().iloc[0]


def test_widget_disables_refit_bands_for_function_model(make_widget):
    widget = make_widget(lambda X: X.a, X, Y)
    find_control(widget, "Options").value = True
    assert find_control(widget, "Refit bands").disabled
    with pytest.raises(ValueError, match="fit=lambda"):
        widget.refit_bands = True
