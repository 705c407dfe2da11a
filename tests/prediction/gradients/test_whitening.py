import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.effects.estimates.survey_data import DATA

pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")


def test_effect_absorbed_by_fixed_effects_has_no_interval():
    data = DATA.assign(size=np.sqrt(DATA.clinic % 7))
    explainer = Explainer(smf.ols("y ~ x + size + C(clinic)", data).fit(), data[["x", "size", "clinic"]], derived=False)
    effects = explainer.estimate_effects(["x", "size"], change="slope")
    assert_allclose(effects["std_error"], [smf.ols("y ~ x + C(clinic)", data).fit().bse["x"], np.nan], rtol=1e-6)
    assert "rank-deficient" in effects["interval_method"][1]
    for compute_curve in (explainer.pdp, explainer.ale):
        assert np.isnan(compute_curve("size").upper).all()
        assert "rank-deficient" in " ".join(compute_curve("size").notes)
        assert np.isfinite(compute_curve("x").upper).all()
        assert "rank-deficient" not in " ".join(compute_curve("x").notes)


def test_only_contrasts_of_empty_cell_have_no_interval():
    data = DATA[(DATA.region != "west") | (DATA.treated == 0)]
    fit = smf.ols("y ~ treated * region", data).fit()
    effects = Explainer(fit, data[["treated", "region"]]).estimate_effects("treated", by="region")
    assert effects["std_error"].isna().tolist() == [False, False, True, False, True]
    assert effects["std_error"][0] == pytest.approx(fit.bse["treated"])


def test_refits_give_no_interval_to_collinear_effect():
    data = DATA.assign(is_west=1 * (DATA.region == "west"))
    fit = smf.ols("y ~ x + is_west + region", data).fit()
    explainer = Explainer(fit, data[["x", "is_west", "region"]], data.y, derived=False).bootstrap(3)
    effects = explainer.estimate_effects(["x", "is_west"])
    assert effects["std_error"].isna().tolist() == [False, True]
    assert "rank-deficient" in effects["interval_method"][1]


def test_constraint_identifies_collinear_effect():
    data = DATA.assign(is_west=1 * (DATA.region == "west"))
    fit = smf.glm("y ~ is_west + region", data).fit_constrained("is_west = 1")
    explainer = Explainer(fit, data[["is_west", "region"]], derived=False)
    effect = explainer.estimate_effects("region", change=("east", "west")).iloc[0]
    assert effect["std_error"] == pytest.approx(smf.ols("y ~ region", data).fit().bse["region[T.west]"], rel=1e-2)


def test_ill_conditioned_polynomial_keeps_its_interval():
    data = DATA.assign(year=DATA.age + 1950)
    effects = Explainer(smf.ols("y ~ year + I(year**2)", data).fit(), data[["year"]]).estimate_effects(
        change=(1970, 2000)
    )
    expected = smf.ols("y ~ age + I(age**2)", data).fit().t_test([0, 30, 50**2 - 20**2])
    assert effects["std_error"][0] == pytest.approx(expected.sd.item(), rel=1e-4)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_indefinite_two_way_cluster_covariance_gives_fit_interval():
    data = DATA.assign(period=DATA.index % 10)
    options = {"groups": data[["clinic", "period"]].to_numpy()}
    fit = smf.ols("y ~ treated + C(clinic) + C(period)", data).fit(cov_type="cluster", cov_kwds=options)
    assert np.diag(fit.cov_params()).min() < 0
    explainer = Explainer(fit, data[["treated", "clinic", "period"]])
    curve = explainer.pdp("treated", anchor=0)
    assert_allclose([curve.lower[1], curve.upper[1]], fit.conf_int().loc["treated"])
    assert (explainer.estimate_effects("period")["std_error"] > 0).all()
