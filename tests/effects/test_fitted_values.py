"""Errors of a fit whose offset is not an exposure, against the fit's own residuals."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

from effect_widgets import Explainer
from tests.models.survey_data import DATA, X, compute_mean_residual

OFFSET = DATA.year - 1.0


def test_largest_error_includes_offset():
    fit = smf.glm("y ~ a + b", DATA, offset=OFFSET).fit()
    assert Explainer(fit, X, DATA.y).notable_row("largest_error") == fit.resid_response.abs().idxmax()


@pytest.mark.parametrize("y", [DATA.yes, DATA.yes.map({0: "no", 1: "yes"})])
def test_residuals_include_offset(y):
    fit = smf.glm("yes ~ a", DATA.assign(yes=y), family=sm.families.Binomial(), offset=OFFSET).fit()
    expected = fit.resid_response.groupby(DATA.kind).mean()
    if y.dtype != int:  # The fit predicts the first category.
        expected = -expected
    explainer = Explainer(fit, DATA[["a", "kind"]][::-1], y[::-1])
    assert_allclose(explainer.residuals("kind", min_rows=1).values, expected)


def test_residuals_of_class_include_offset():
    fit = OrderedModel(DATA.grade, X, offset=OFFSET.to_numpy()).fit(disp=0)
    expected = np.mean((DATA.grade == 2) - fit.predict(X, offset=OFFSET)[2])
    assert compute_mean_residual(Explainer(fit, X, DATA.grade, output=2)) == pytest.approx(expected)


def test_residuals_align_offset_after_dropped_rows():
    fit = sm.GLM(DATA.y, X, offset=OFFSET.mask(DATA.person == 0), missing="drop").fit()
    explainer = Explainer(fit, X[5:], DATA.y[5:])
    assert compute_mean_residual(explainer) == pytest.approx(fit.resid_response.mean())


def test_residuals_of_other_rows_are_refused_with_working_function():
    data = DATA.assign(offset=OFFSET)
    fit = smf.glm("yes ~ a", data[:60], family=sm.families.Binomial(), offset=OFFSET[:60]).fit()
    other = data[60:]
    with pytest.raises(ValueError, match="offset") as error:
        Explainer(fit, other[["a"]], other.yes).residuals("a")
    function = eval(re.search(r"(lambda .*)\.$", str(error.value))[1], {"fit": fit})
    expected = np.mean(other.yes - fit.predict(other, offset=other.offset))
    assert compute_mean_residual(Explainer(function, other[["a", "offset"]], other.yes)) == pytest.approx(expected)
