"""The declared link functions, against each fit's predictions where the score leaves the training range."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.genmod.families import links
from statsmodels.miscmodels.ordinal_model import OrderedModel

from effect_widgets import Explainer
from effect_widgets.models.adapters.statsmodels.links import get_model_link_name
from tests.models.survey_data import DATA, EXOG, X
from tests.support.references import compute_ice_by_column

pytestmark = pytest.mark.filterwarnings("ignore")


class _ShiftedLog(links.Log):
    """A user's link function."""


def test_link_names_are_equal_only_for_equal_functions():
    link_groups = [
        [links.Identity(), links.Power(1)],
        [links.Sqrt(), links.Power(0.5)],
        [links.InversePower(), links.Power(-1)],
        [links.Logit(), links.CDFLink(stats.logistic)],
        [links.Probit(), links.CDFLink()],
        [links.Power(0.3)],
        [links.Power(0.4)],
        [links.CDFLink(stats.t(3))],
        [links.CDFLink(stats.t(4))],
        [links.NegativeBinomial(1)],
        [links.NegativeBinomial(2)],
        *([link_class()] for link_class in (links.Log, links.LogC, links.CLogLog, links.LogLog, _ShiftedLog)),
    ]
    name_sets = [
        {get_model_link_name(sm.GLM(DATA.b, EXOG, family=sm.families.Gaussian(link, False))) for link in group}
        for group in link_groups
    ]
    assert all(len(names) == 1 for names in name_sets)
    assert len(set().union(*name_sets)) == len(link_groups)


def test_square_root_link_matches_predict_at_negative_scores():
    fit = sm.GLM(DATA.visits, EXOG, family=sm.families.Poisson(links.Sqrt())).fit()
    grid = [-10.0, 0.0, 2.0]
    assert_allclose(Explainer(fit, X).ice("a", grid=grid).values, compute_ice_by_column(fit.predict, EXOG, "a", grid))


def test_link_scale_of_ordered_model_requires_logit():
    with pytest.raises(ValueError, match="probit"):
        Explainer(OrderedModel(DATA.grade, X).fit(disp=0), X, response="link")
    fit = OrderedModel(DATA.grade, X, distr="logit").fit(disp=0)
    expected = fit.params.iloc[2] - X @ fit.params[:2]
    assert_allclose(Explainer(fit, X, response="link").predictions(), expected)


def test_link_scale_of_probit_on_labels_raises():
    data = X.assign(answer=np.where(DATA.yes, "yes", "no"))
    fit = sm.GLM.from_formula("answer ~ a", data, family=sm.families.Binomial(links.Probit())).fit()
    with pytest.raises(ValueError, match="probit"):
        Explainer(fit, X, response="link")
