import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from effect_widgets.app.explainers import build_explainers
from tests.effects.estimates.survey_data import DATA

TABLE = DATA[["x", "clinic"]]
TRAIN = TABLE[:300]
TEST = TABLE[300:]
FORMULA_MODEL = smf.ols("y ~ x", DATA[:300])
ARRAY_MODEL = sm.OLS(DATA.y[:300], sm.add_constant(TRAIN[["x"]]))
CLUSTER_ERROR = FORMULA_MODEL.fit(cov_type="cluster", cov_kwds={"groups": TRAIN.clinic}).bse["x"]


def compute_slope_error(explainer):
    return explainer.estimate_effects("x", change=1)["std_error"][0]


@pytest.mark.parametrize("rows", [TEST, TRAIN[:100]], ids=["test", "subset"])
def test_groups_column_is_read_from_formula_data(rows):
    assert compute_slope_error(Explainer(FORMULA_MODEL.fit(), rows, groups="clinic")) == pytest.approx(CLUSTER_ERROR)


def test_training_rows_are_found_among_test_rows():
    shuffled = TABLE.sample(frac=1, random_state=0)
    explainer = Explainer(ARRAY_MODEL.fit(), shuffled, groups=shuffled.clinic.to_numpy())
    assert compute_slope_error(explainer) == pytest.approx(CLUSTER_ERROR)


def test_concatenated_tables_keep_their_own_covariance():
    fit = ARRAY_MODEL.fit()
    separate = {
        "test": Explainer(fit, TEST),
        "clustered": Explainer(fit, TRAIN, groups=TRAIN.clinic.to_numpy()),
        "independent": Explainer(fit, TRAIN),
    }
    combined, _ = build_explainers(separate, None, None, {})
    errors = [compute_slope_error(explainer) for explainer in combined.values()]
    assert_allclose(errors, [fit.bse["x"], CLUSTER_ERROR, fit.bse["x"]])
