"""The functions that XGBoost's objectives apply to the sum of the trees, which XGBoost calls the margin."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.trees.forest import require_supported

_MIN_EXPECTILE_DIFFERENCE = 1e-6
"""The constant that XGBoost adds to the difference between consecutive expectiles."""


class Objective(NamedTuple):
    """The function from margins to predictions, and the function from the stored ``base_score`` to a margin."""

    link_steps: link_functions.LinkSteps = ()
    to_margin: Callable[[FloatArray], FloatArray] = np.asarray


def _sort_quantiles(scores: FloatArray) -> None:
    """Sort along the first axis. For a few long rows, insertion sort is much faster than ``ndarray.sort``."""
    for last_index in range(1, len(scores)):
        for index in range(last_index, 0, -1):
            lower = np.minimum(scores[index - 1], scores[index])
            np.maximum(scores[index - 1], scores[index], out=scores[index])
            scores[index - 1] = lower


def _accumulate_expectiles(scores: FloatArray) -> None:
    """Convert margins to expectiles. Each margin after the first encodes a positive difference."""
    link_functions.apply_softplus(scores[1:])
    for index in range(1, len(scores)):
        scores[index] += scores[index - 1] + _MIN_EXPECTILE_DIFFERENCE


def _convert_expectiles_to_margins(expectiles: FloatArray) -> FloatArray:
    differences = np.maximum(np.diff(expectiles) - _MIN_EXPECTILE_DIFFERENCE, _MIN_EXPECTILE_DIFFERENCE)
    return np.r_[expectiles[0], differences + np.log(-np.expm1(-differences))]


_IDENTITY_OBJECTIVE_NAMES = (
    "binary:logitraw",
    "rank:map",
    "rank:ndcg",
    "rank:pairwise",
    "reg:absoluteerror",
    "reg:normal",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:squarederror",
    "reg:squaredlogerror",
)
_LOG_OBJECTIVE_NAMES = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox")
_OBJECTIVE_BY_NAME = {
    **dict.fromkeys(_IDENTITY_OBJECTIVE_NAMES, Objective()),
    **dict.fromkeys(_LOG_OBJECTIVE_NAMES, Objective((link_functions.apply_exp,), np.log)),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], Objective((link_functions.apply_sigmoid,), logit)),
    **dict.fromkeys(["multi:softmax", "multi:softprob"], Objective((link_functions.apply_softmax,))),
    "reg:expectileerror": Objective((_accumulate_expectiles,), _convert_expectiles_to_margins),
    "reg:squaredlog1perror": Objective((lambda scores: np.expm1(scores, out=scores),), np.log1p),
}


def read_objective(model: Estimator, name: str) -> Objective:
    """Return the functions of the objective ``name``, as the booster or scikit-learn wrapper ``model`` applies it."""
    # The sum in another precision may have the other sign, which would change the prediction by 1.
    require_supported(name != "binary:hinge", "binary:hinge rounds a single-precision score to 0 or 1")
    require_supported(name in _OBJECTIVE_BY_NAME, f"no fast route knows its objective, {name}")
    is_classifier = hasattr(model, "predict_proba")
    predicts_labels = name == "multi:softmax" and hasattr(model, "get_booster") and not is_classifier
    require_supported(not predicts_labels, "multi:softmax predicts class labels")
    if name == "reg:quantileerror" and _detect_quantile_sorting():
        return Objective((_sort_quantiles,))
    if name == "binary:logitraw" and is_classifier and _detect_logitraw_sigmoid():
        return Objective((link_functions.apply_sigmoid,))
    return _OBJECTIVE_BY_NAME[name]


# These behaviors depend on the installed release, and no model records them. A model without trees reveals them.


@cache
def _detect_quantile_sorting() -> bool:
    """Return whether the installed XGBoost sorts quantiles that cross."""
    import xgboost

    matrix = xgboost.DMatrix(np.zeros((1, 1)), [0.0], base_margin=np.array([[1.0, 0.0]]), nthread=1)
    parameters = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9], "nthread": 1}
    quantiles = xgboost.train(parameters, matrix, num_boost_round=0).predict(matrix)[0]
    return bool(quantiles[0] < quantiles[1])


@cache
def _detect_logitraw_sigmoid() -> bool:
    """Return whether the installed ``XGBClassifier`` converts the margin of binary:logitraw to a probability."""
    import xgboost

    X = np.zeros((2, 1))
    classifier = xgboost.XGBClassifier(n_estimators=0, objective="binary:logitraw", n_jobs=1).fit(X, [0, 1])
    return bool(classifier.predict_proba(X, base_margin=np.full(2, -5.0))[0, 1] > 0)
