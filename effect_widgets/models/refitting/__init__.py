"""Repeating a model's fit on other rows.

``EstimatorRefitter`` follows scikit-learn's conventions. A library that departs from them has a subclass in a module of
its name, listed in ``factory.py``, which must not import the library at module level. A statsmodels fit is repeated
from its stored rows instead. Where a fitted model does not record a setting, a refitter lists the candidates, and the
caller keeps the one that reproduces the model.
"""

from effect_widgets.models.refitting.errors import FIT_HINT, RefitError
from effect_widgets.models.refitting.estimators import FitSettings
from effect_widgets.models.refitting.factory import create_refitter, fit_clone
from effect_widgets.models.refitting.statsmodels import StatsmodelsRefitter, is_statsmodels_fit

__all__ = [
    "FIT_HINT",
    "FitSettings",
    "RefitError",
    "StatsmodelsRefitter",
    "create_refitter",
    "fit_clone",
    "is_statsmodels_fit",
]
