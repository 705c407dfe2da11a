"""A small regression problem with a category coded as integers, and access to an explainer's refits."""

import numpy as np

from effect_widgets import Explainer
from tests.support.tables import make_normal_table

ROW_COUNT = 200
_rng = np.random.default_rng(3)
X = make_normal_table(ROW_COUNT, "ab").assign(code=_rng.integers(5, size=ROW_COUNT))
Y = X.a + X.code % 2 + 0.3 * X.b + _rng.normal(size=ROW_COUNT)
LABELS = (Y > 0.5).astype(int)
WEIGHTS = _rng.gamma(1, 1, ROW_COUNT) + 0.05
EXPOSURE = _rng.uniform(0.2, 2, ROW_COUNT)
COUNTS = _rng.poisson(EXPOSURE * np.exp(0.4 * X.a + 1) * _rng.gamma(3, 1 / 3, ROW_COUNT))
X_VALIDATION = make_normal_table(100, "ab", seed=1).assign(code=_rng.integers(5, size=100))
Y_VALIDATION = X_VALIDATION.a + X_VALIDATION.code % 2 + _rng.normal(size=100)


def list_refits(model, X, y=None, refit_count=2, **options):
    """Return the models that ``bootstrap`` fits to halves, after it has reproduced ``model`` on all the rows."""
    scope = Explainer(model, X, y, engine="generic", **options).bootstrap(refit_count).scope
    return scope.refits.ensure_handle(scope.table).member_models
