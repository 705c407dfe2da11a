"""The estimate that a widget states for the change from the anchor to the reading point."""

import re

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression

from effect_widgets import Explainer
from tests.effects.estimates.survey_data import DATA, NUMERIC_X, X
from tests.support.widgets import collect_html

OPTIONS = {"feature": "x", "anchor": -1, "at": 0.77, "bands": True, "plausibility": False}


def read_estimate(widget):
    """Return the sentence, and the numbers that follow its two values of the feature."""
    sentence = re.search('<div class="ew-estimate">(.*?)</div>', collect_html(widget))[1]
    numbers = re.findall(r"[−+]?\d+\.\d+", sentence.partition(" by ")[2])
    return sentence, [float(number.replace("−", "-")) for number in numbers]


def compute_expected(explainer, ratio=False):
    effect = explainer.estimate_effects("x", change=(-1, 0.77), ratio=ratio).iloc[0]
    return pytest.approx(effect[["estimate", "lower", "upper"]].tolist(), rel=2e-3)


@pytest.mark.parametrize("ratio", [False, True])
def test_estimate_has_delta_method_interval(make_widget, ratio):
    explainer = Explainer(smf.logit("event ~ x * region", DATA).fit(disp=0), X)
    sentence, numbers = read_estimate(make_widget(explainer, ratio=ratio, **OPTIONS))
    assert sentence.startswith("In the model, x from −1 to 0.77 ")
    assert numbers == compute_expected(explainer, ratio)


def test_estimate_has_interval_only_from_refits(make_widget):
    explainer = Explainer(LogisticRegression(max_iter=500).fit(NUMERIC_X, DATA.event), NUMERIC_X, DATA.event)
    widget = make_widget(explainer, **OPTIONS)
    sentence, numbers = read_estimate(widget)
    assert len(numbers) == 1
    assert sentence.endswith("Its interval needs refits of the model.")
    assert ", band " not in collect_html(widget)
    widget.refit_bands = True
    assert read_estimate(widget.wait())[1] == compute_expected(explainer)


def test_ratio_keeps_its_digits_on_stretched_axis(make_widget):
    table = pd.DataFrame({"dose": [0, 1, 2] * 4})
    relativities = {0: 1.0, 1: 2.464, 2: 1e8}
    widget = make_widget(lambda X: X.dose.map(relativities), table, anchor=0, at=1, ratio=True, plausibility=False)
    assert read_estimate(widget)[1] == [2.464]
