"""Engine selection if numba is not installed."""

import subprocess
import sys

import pytest

WITHOUT_NUMBA_SCRIPT = """
import sys
sys.modules["numba"] = None
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from effect_widgets import ExplainerWidget, datasets
X, y = datasets.load_concrete()
model = RandomForestRegressor(3).fit(X, y)
widget = ExplainerWidget(model, X[:200], feature="age").wait()
pdp = widget.results["pdp"]
np.testing.assert_allclose(pdp.values, [model.predict(X[:200].assign(age=age)).mean() for age in pdp.grid])
for view in ("overview", "pairs"):
    widget.view = view
    assert widget.wait().error is None
print(widget.explainer.engine)
"""


@pytest.mark.slow
def test_missing_numba_selects_generic_engine_without_traceback():
    process = subprocess.run([sys.executable, "-c", WITHOUT_NUMBA_SCRIPT], capture_output=True, text=True)
    assert process.stderr == ""
    assert process.stdout.splitlines()[-1].startswith("generic: calls the model, because walking its trees needs numba")
