"""The default bands of a statsmodels fit, which come from its covariance matrix."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from effect_widgets import Explainer, plot

RNG = np.random.default_rng(0)
ROW_COUNT = 240
CLUSTERS = np.arange(ROW_COUNT) // 8
X = pd.DataFrame(
    {
        "treated": CLUSTERS % 2,
        "a": RNG.normal(size=ROW_COUNT),
        "b": RNG.normal(size=ROW_COUNT),
        "kind": RNG.choice(list("pqrs"), ROW_COUNT),
    }
)
SCORES = X.treated + X.a + X.a * X.b / 2 + RNG.normal(size=30)[CLUSTERS]
DATA = X.assign(y=SCORES + RNG.normal(size=ROW_COUNT), event=(RNG.random(ROW_COUNT) < expit(SCORES)) * 1)
WEIGHTS = RNG.uniform(0.2, 3, ROW_COUNT)
FORMULA = "y ~ treated + a"
LINEAR_FITS = {
    "OLS": lambda: smf.ols(FORMULA, DATA).fit(),
    "WLS": lambda: smf.wls(FORMULA, DATA, weights=WEIGHTS).fit(),
    "HC3": lambda: smf.ols(FORMULA, DATA).fit(cov_type="HC3"),
    "cluster": lambda: smf.ols(FORMULA, DATA).fit(cov_type="cluster", cov_kwds={"groups": CLUSTERS}, use_t=True),
    "HAC": lambda: smf.ols(FORMULA, DATA).fit(cov_type="HAC", cov_kwds={"maxlags": 8}),
}
LOGIT = smf.glm("event ~ treated + a * b + kind", DATA, family=sm.families.Binomial()).fit()
CURVE_FUNCTIONS = {
    "pdp": lambda explainer: explainer.pdp("a", grid=4),
    "centered pdp": lambda explainer: explainer.pdp("a", grid=4, anchor=0.1),
    "pdp ratio": lambda explainer: explainer.pdp("a", grid=4, anchor=0.1, ratio=True),
    "slopes": lambda explainer: explainer.pdp("a", grid=4, slopes=True),
    "ale": lambda explainer: explainer.ale("a", bins=4),
    "ale ratio": lambda explainer: explainer.ale("a", bins=4, anchor=0.1, ratio=True),
    "categorical ale": lambda explainer: explainer.ale("kind", bins=list("pqrs"), anchor="q"),
    "categorical ale ratio": lambda explainer: explainer.ale("kind", bins=list("pqrs"), anchor="q", ratio=True),
    "local effects": lambda explainer: explainer.local_effects("a", bins=4),
    "m_plot": lambda explainer: explainer.m_plot("a", bins=4, anchor=0.1),
    "m_plot ratio": lambda explainer: explainer.m_plot("a", bins=4, anchor=0.1, ratio=True),
    "group": lambda explainer: explainer.groups("a", {"high": X.b > 0, "low": X.b < -1}, grid=4, anchor=0)[1].curve,
    "segment sample": lambda explainer: explainer.split("treated")[1].sample(50).ale("a", bins=3),
    "pair pdp": lambda explainer: explainer.pdp(("a", "kind"), grid=([-0.5, 0.5], list("pq"))),
    "pair ale": lambda explainer: explainer.ale(("a", "b"), bins=8),
    "categorical pair ale": lambda explainer: explainer.ale(("kind", "a"), bins=(list("pqrs"), 3)),
    "summary": lambda explainer: explainer.summary("treated", "ale").curve,
}


@pytest.mark.parametrize("fit_name", LINEAR_FITS)
def test_linear_bands_equal_coefficient_intervals(fit_name):
    fit = LINEAR_FITS[fit_name]()
    explainer = Explainer(fit, X)
    frame = explainer.pdp("treated", anchor=0).to_frame()
    assert_allclose(frame[["lower", "upper"]], [[0, 0], fit.conf_int().loc["treated"]], atol=1e-9)
    assert f"delta method on its {fit.cov_type} covariance matrix" in frame.band[0]
    for slopes in (explainer.pdp("a", grid=3, slopes=True), explainer.local_effects("a", bins=3)):
        assert_allclose(np.c_[slopes.lower, slopes.upper], np.tile(fit.conf_int().loc["a"], (3, 1)))


def test_pdp_and_m_plot_bands_equal_contrast_intervals():
    fit = LINEAR_FITS["HC3"]()
    explainer = Explainer(fit, X)
    pdp = explainer.pdp("a", grid=[-1, 2])
    expected = fit.t_test(np.array([[1, 0.5, -1], [1, 0.5, 2]])).conf_int()
    assert_allclose(np.c_[pdp.lower, pdp.upper], expected)
    m_plot = explainer.m_plot("treated")
    expected = fit.get_prediction(X.groupby("treated").a.mean().reset_index()).conf_int()
    assert_allclose(np.c_[m_plot.lower, m_plot.upper], expected)


def test_poisson_ratio_bands_equal_exponentiated_intervals():
    counts = np.random.default_rng(1).poisson(WEIGHTS * np.exp(X.treated + X.a / 2))
    fit = smf.glm("count ~ treated + a", X.assign(count=counts), family=sm.families.Poisson(), exposure=WEIGHTS).fit()
    explainer = Explainer(fit, X)
    for curve in (explainer.pdp("treated", anchor=0, ratio=True), explainer.ale("treated", anchor=0, ratio=True)):
        assert_allclose(np.c_[curve.lower, curve.upper], [[1, 1], np.exp(fit.conf_int().loc["treated"])], rtol=1e-6)


def predict_logit(rows, parameters):
    dummies = [rows.kind == kind for kind in "qrs"]
    design = np.column_stack([np.ones(len(rows)), *dummies, rows.treated, rows.a, rows.b, rows.a * rows.b])
    return expit(design @ parameters)


@pytest.fixture(scope="module")
def shifted_explainers():
    """Return explainers of functions whose parameters are shifted by ± 1e-4 along each axis of the covariance."""
    shifts = 1e-4 * np.linalg.cholesky(LOGIT.cov_params()).T

    def create_explainer(parameters):
        return Explainer(lambda rows: predict_logit(rows, parameters), X, sample_weight=WEIGHTS)

    return [[create_explainer(LOGIT.params.to_numpy() + sign * shift) for sign in (1, -1)] for shift in shifts]


@pytest.mark.parametrize("curve_name", CURVE_FUNCTIONS)
def test_logit_band_matches_finite_differences(curve_name, shifted_explainers):
    compute_curve = CURVE_FUNCTIONS[curve_name]
    curve = compute_curve(Explainer(LOGIT, X, sample_weight=WEIGHTS))
    to_band_scale = np.log if "ratio" in curve_name else np.asarray
    gradients = [
        (to_band_scale(compute_curve(raised).values) - to_band_scale(compute_curve(lowered).values)) / 2e-4
        for raised, lowered in shifted_explainers
    ]
    half_width = stats.norm.ppf(0.975) * np.linalg.norm(gradients, axis=0)
    assert half_width.max() > 1e-3
    upper = to_band_scale(curve.values) + half_width
    if curve_name == "pdp":
        upper = np.minimum(upper, 1)
    assert_allclose(to_band_scale(curve.upper), upper, atol=1e-6)
    assert "delta method" in curve.band


def test_outcome_bands_and_model_lists_ignore_covariance_matrix():
    fit = LINEAR_FITS["OLS"]()
    explainer = Explainer(fit, X, DATA.y)
    function_explainer = Explainer(lambda rows: fit.predict(rows), X, DATA.y)
    for method in (Explainer.observed, Explainer.residuals):
        assert_allclose(method(explainer, "a").upper, method(function_explainer, "a").upper)
        assert method(explainer, "a").band == "95% bands cover the sampling of rows"
    assert "highest of the 2 models" in Explainer([fit, LINEAR_FITS["WLS"]()], X).pdp("a").band


def test_views_draw_and_name_delta_band(make_widget, tmp_path):
    fit = LINEAR_FITS["cluster"]()
    explainer = Explainer(fit, X, DATA.y)
    pdp = explainer.pdp("treated", anchor=0)
    assert pdp.band in " ".join(" ".join(text.get_text() for text in plot(pdp, bands=True).texts).split())

    widget = make_widget(explainer, feature="treated", methods=["pdp"], anchor=0, bands=True, observed=True)
    table = pd.read_csv(widget.save(tmp_path / "curves.csv")).groupby("method").last()
    assert_allclose(table.loc["pdp", ["lower", "upper"]].astype(float), fit.conf_int().loc["treated"])
    assert table.band.to_dict() == {"pdp": pdp.band, "observed": "95% bands cover the sampling of groups of rows"}
