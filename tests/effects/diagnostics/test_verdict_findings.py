"""The findings of the kinds ``dependency`` and ``extrapolation``."""

import numpy as np
import pytest

from effect_widgets import Explainer
from effect_widgets.results.findings import read_findings
from tests.support.tables import make_normal_table


def test_overlapping_ties_are_one_finding():
    X = make_normal_table(200, "abc")
    X = X.assign(total=X.a + X.b, net=X.a - X.c)
    explainer = Explainer(lambda X: X.a + 5 * X.total + X.net, X, derived=False)
    (finding,) = read_findings(explainer.diagnose_model())
    assert (finding.kind, finding.feature, finding.x) == ("dependency", "total", None)
    assert finding.size == pytest.approx(5 * np.ptp(X.total))
    assert "derived=" in finding.message
    assert "related ties involve" in finding.message


def test_tie_of_negligible_features_is_no_finding():
    X = make_normal_table(200, "abc")
    assert Explainer(lambda X: X.c + X.a / 1000, X.assign(total=X.a + X.b), derived=False).diagnose_model().empty


def test_extrapolation_is_misleading_verdict():
    X = make_normal_table(400, "abc").assign(b=lambda X: X.a + 0.3 * X.b)
    explainer = Explainer(lambda X: (X.a - X.b) ** 2 + X.c / 10, X)
    findings = read_findings(explainer.diagnose_model())
    assert not explainer.scope.has_plausibility_model(explainer.scope.table.get_feature("c"))
    assert {(finding.kind, finding.feature) for finding in findings} == {("extrapolation", "a"), ("extrapolation", "b")}
    for finding in findings:
        departure = explainer.verdict(finding.feature).departure
        assert finding.interval == (departure.start, departure.stop)
        assert finding.size == abs(departure.pdp - departure.realistic)
