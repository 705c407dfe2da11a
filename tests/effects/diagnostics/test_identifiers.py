"""Which columns are reported as identifiers."""

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.identifiers import detect_identifier
from tests.effects.diagnostics.column_checks import run_detector

RNG = np.random.default_rng(0)
NUMBERS = RNG.permutation(300) + 1
NOISE = RNG.normal(size=300)


def detect(values, name="x", coefficient=1.0):
    X = pd.DataFrame({name: values, "z": NOISE})
    scale = coefficient / X[name].std()
    return run_detector(detect_identifier, Explainer(lambda X: scale * X[name].fillna(0) + X.z, X), name)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(NUMBERS, id="shuffled"),
        pytest.param(10.0 * NUMBERS + 2e7, id="offset"),
        pytest.param(RNG.choice(2000, 300, replace=False), id="with gaps"),
        pytest.param(RNG.choice(10**9, 300, replace=False), id="sparse"),
        pytest.param(np.r_[NUMBERS[:-2], NUMBERS[:2]], id="two duplicates"),
    ],
)
def test_identifier_size_is_standard_deviation_of_its_term(values):
    (finding,) = detect(values)
    assert (finding.kind, finding.x) == ("identifier", None)
    assert finding.size == pytest.approx(np.sqrt(299 / 300))


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(NUMBERS + 1720, id="one row for each year"),
        pytest.param(RNG.uniform(size=300), id="continuous"),
        pytest.param(RNG.integers(20_000, 200_000, 300), id="uniform amounts"),
        pytest.param(RNG.lognormal(15, 1, 300).round(), id="large amounts"),
        pytest.param(RNG.integers(1_600_000_000, 1_700_000_000, 300), id="Unix times"),
        pytest.param(NUMBERS // 3, id="repeated"),
    ],
)
def test_identifier_excludes_measurements(values):
    assert detect(values) == []


@pytest.mark.parametrize(("name", "expected_count"), [("patient_id", 1), ("storeID", 1), ("paid", 0), ("LIPID", 0)])
def test_identifier_may_repeat_if_named_as_key(name, expected_count):
    assert len(detect(NUMBERS // 3, name)) == expected_count


@pytest.mark.parametrize("coefficient", [0, 0.01])
def test_identifier_needs_reliance_of_model(coefficient):
    assert detect(NUMBERS, coefficient=coefficient) == []


def test_identifier_includes_text_that_cannot_be_varied():
    X = pd.DataFrame({"x": [f"C{number}" for number in NUMBERS], "z": NOISE})
    effects = dict(zip(X.x, NUMBERS % 2, strict=True))
    explainer = Explainer(lambda X: X.x.map(effects) + X.z, X)
    assert "x" in explainer.fixed_columns
    findings = explainer.diagnose_model()
    assert findings[["kind", "feature"]].to_numpy().tolist() == [["identifier", "x"]]
    assert findings["size"][0] == pytest.approx(0.5)
    assert run_detector(detect_identifier, Explainer(lambda X: X.z, X)) == []
