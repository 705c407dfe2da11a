"""The weights that models declare, and what a table keeps when it is shared, concatenated or exported."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from effect_widgets import Explainer, plot_features, report
from effect_widgets.app.explainers import build_explainers
from effect_widgets.notes import NoteKind
from tests.support.exported_code import run_exported_code

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=120), "b": RNG.normal(size=120), "age": RNG.integers(20, 70, 120)})
X.loc[::10, "age"] = -999
Y = (X.a + X.b + RNG.normal(size=120)).rename("y")
COUNTS = np.where(X.b > 0, 5, 1)
PATIENTS = np.arange(120) // 4


def fit_glm(counts):
    return smf.glm("y ~ a + b", X.assign(y=Y), family=sm.families.Gaussian(), freq_weights=counts).fit()


def compute_mean_prediction(model, weights):
    return np.average(model.predict(X.assign(a=0.0)), weights=weights)


def list_note_kinds(result):
    return [note.kind for note in result.structured_notes]


def test_declared_weights_apply_unless_overridden():
    model = fit_glm(COUNTS)
    pdp = Explainer(model, X).pdp("a", grid=[0.0])
    assert pdp.values[0] == pytest.approx(compute_mean_prediction(model, COUNTS))
    assert NoteKind.DECLARED_WEIGHTS in list_note_kinds(pdp)
    pdp = Explainer(model, X, sample_weight=np.ones(120)).pdp("a", grid=[0.0])
    assert pdp.values[0] == pytest.approx(compute_mean_prediction(model, None))
    assert NoteKind.DECLARED_WEIGHTS not in list_note_kinds(pdp)


def test_conflicting_weights_are_not_applied():
    models = [fit_glm(COUNTS), fit_glm(6 - COUNTS)]
    pdp = Explainer(models, X).pdp("a", grid=[0.0])
    assert pdp.values[0] == pytest.approx(np.mean([compute_mean_prediction(model, None) for model in models]))
    assert NoteKind.CONFLICTING_WEIGHTS in list_note_kinds(pdp)


def make_split_explainers(train_options, test_options, table=X):
    return {
        "train": Explainer(lambda X: X.a * X.b + X.age, table[:80], Y[:80].to_numpy(), **train_options),
        "test": Explainer(lambda X: X.a * X.b + X.age, table[80:], Y[80:].to_numpy(), **test_options),
    }


@pytest.mark.parametrize(
    "make_explainers",
    [
        lambda: make_split_explainers({"groups": PATIENTS[:80]}, {"groups": PATIENTS[:40]}),
        lambda: make_split_explainers({"groups": "id"}, {"groups": "id"}, X.assign(id=PATIENTS)),
        lambda: make_split_explainers({}, {}, X.set_axis(pd.date_range("2020", periods=120))),
        lambda: make_split_explainers({}, {}, X.set_axis(pd.date_range("2020", periods=120)[np.r_[40:120, :40]])),
        lambda: make_split_explainers(
            {"groups": False}, {"groups": False}, X.set_axis(pd.date_range("2020", periods=120))
        ),
        lambda: make_split_explainers({"missing_values": {"age": -999}}, {"missing_values": {"age": [-999]}}),
        lambda: {"train": Explainer(fit_glm(COUNTS), X, Y), "test": Explainer(fit_glm(COUNTS), X[:50] + 1, Y[:50])},
        lambda: {"rows": Explainer(fit_glm(COUNTS), X, Y), "groups": Explainer(fit_glm(COUNTS), X, Y, groups=PATIENTS)},
    ],
)
def test_concatenation_keeps_each_band(make_explainers):
    originals = make_explainers()
    for name, explainer in build_explainers(originals, None, None, {})[0].items():
        actual = explainer.observed("age", bins=3)
        expected = originals[name].observed("age", bins=3)
        assert_allclose(actual.values, expected.values)
        assert_allclose(actual.upper, expected.upper)
        assert actual.missing == pytest.approx(expected.missing)


def test_concatenation_rejects_different_codes():
    with pytest.raises(ValueError, match="different options for categorical, missing_values"):
        build_explainers(make_split_explainers({"missing_values": {"age": -999}}, {}), None, None, {})


def test_options_reach_widget_and_exports(make_widget, tmp_path):
    model = Ridge().fit(X, Y)
    options = {"groups": PATIENTS, "missing_values": {"age": -999}}
    expected = Explainer(model, X, Y, **options)
    widget = make_widget(model, X, Y, feature="age", methods=["pdp"], bands=True, **options)
    assert_array_equal(widget.results["pdp"].upper, expected.pdp("age").upper)
    assert "missing_values={'age': -999}, groups=row_groups" in widget.code()
    assert plot_features(expected, "age").axes[0].get_xlim()[0] > 0
    assert "−999" not in report(expected, tmp_path / "report.html", "age").read_text(encoding="utf-8")


def test_exported_code_repeats_what_other_models_declare(make_widget):
    imputed_ridge = make_pipeline(SimpleImputer(missing_values=-999), Ridge())
    models = {"plain": Ridge().fit(X, Y), "weighted": fit_glm(COUNTS), "imputed": imputed_ridge.fit(X, Y)}
    widget = make_widget(models, X, Y, feature="age", methods=["pdp"])
    namespace = run_exported_code(widget.code(), models=models, X=X, y=Y, sample_weight=COUNTS)
    assert_allclose(namespace["explainers"]["plain"].pdp("age").values, widget.explainer.pdp("age").values)
