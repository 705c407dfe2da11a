"""The list of ``Explainer.diagnose_model``: its order, its note, and its progress."""

import numpy as np
import pytest

from effect_widgets import Explainer, progress
from tests.support.tables import make_normal_table


def test_diagnosis_ranks_one_finding_for_each_cause():
    rng = np.random.default_rng(1)
    X = make_normal_table(400, ["curve", "income", "step"]).assign(row=np.arange(400))
    y = X.curve**2 + X.income + 3 * (X.step > 1) + rng.normal(size=400)
    X["income"] = X.income.mask(rng.random(400) < 0.1, -999)
    explainer = Explainer(lambda X: X.curve**2 + X.income.where(X.income > -999, 5) + (X.row - 200) / 400, X, y)
    frame = explainer.diagnose_model()
    assert list(frame) == ["kind", "feature", "x", "size", "message"]
    assert list(zip(frame.kind, frame.feature, strict=True)) == [
        ("identifier", "row"),
        ("sentinel", "income"),
        ("misfit", "step"),
        ("reversal", "curve"),
    ]
    assert not frame.message.str.contains(". ", regex=False).any()


def test_diagnosis_names_findings_beyond_limit():
    X = make_normal_table(100, "abcdefg")
    frame = Explainer(lambda X: np.sign(X.abs() - 0.7) @ np.arange(17.0, 10, -1), X).diagnose_model()
    assert list(frame.feature) == list("abcde")
    assert "Not listed: a smaller reversal for f, g." in frame.attrs["note"]


def test_empty_diagnosis_states_what_was_checked():
    frame = Explainer(lambda X: X.a, make_normal_table(100)).diagnose_model()
    assert frame.empty
    assert repr(frame).startswith("Checked 3 features on 100 rows for identifier, sentinel, dependency, extrapolation")
    assert "Could not check leakage or misfit: y was not given." in repr(frame)
    assert "no sign-off" in repr(frame)


def test_diagnosis_of_few_rows_claims_no_statistical_check():
    X = make_normal_table(6)
    note = Explainer(lambda X: X.a, X, X.a).diagnose_model().attrs["note"]
    assert "Could not check misfit: there are too few" in note
    assert "Could not check dependency or extrapolation: there are under 20 rows." in note


def test_diagnosis_continues_after_failed_feature():
    X = make_normal_table(200, "ab")
    b_by_a = X.set_index("a").b
    is_strict = False

    def predict(rows):
        has_all_rows = set(rows.a) == set(X.a)
        if is_strict and has_all_rows and (rows.b != rows.a.map(b_by_a)).any():
            raise KeyError("unknown b")
        return rows.a**2

    explainer = Explainer(predict, X)
    is_strict = True
    frame = explainer.diagnose_model()
    assert list(frame.feature) == ["a"]
    assert "reversal for b: it raised KeyError (first message: 'unknown b')." in frame.attrs["note"]


def test_diagnosis_of_segment_uses_only_its_rows():
    X = make_normal_table(400, "ab").assign(side=np.arange(400) % 2)
    y = X.a + 3 * X.side * (X.b > 0.5) + np.random.default_rng(1).normal(size=400)
    segments = Explainer(lambda X: X.a, X, y).split("side")
    assert [list(segment.diagnose_model().feature) for segment in segments.values()] == [[], ["b"]]


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, RuntimeError])
def test_diagnosis_reports_progress_and_can_be_cancelled(error_type):
    fractions = []

    def report_progress(completed_fraction, remaining_seconds):
        fractions.append(completed_fraction)
        if 0.5 < completed_fraction < 1:
            raise error_type

    explainer = Explainer(lambda X: X.a, make_normal_table(100))
    with pytest.raises(error_type), progress.use_monitor(progress.ProgressMonitor(report_progress)):
        explainer.diagnose_model()
    assert len({fraction for fraction in fractions if fraction < 0.5}) > 3


@pytest.mark.parametrize("leaked_name", ["total", "a"])
def test_diagnosis_reports_leak_of_derived_column_or_its_source(leaked_name):
    X = make_normal_table(200, "ab").assign(total=lambda X: X.a + X.b, cube=lambda X: X.a**3)
    derived = {"total": lambda X: X.a + X.b, "cube": lambda X: X.a**3}
    frame = Explainer(lambda X: X.total + X.cube, X, X[leaked_name].to_numpy(), derived=derived).diagnose_model()
    assert list(frame.feature[frame.kind == "leakage"]) == [leaked_name]
