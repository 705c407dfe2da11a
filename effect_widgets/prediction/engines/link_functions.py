"""Functions from a model's raw scores to its outputs. Each modifies an array of shape (outputs, ...) in place."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logit, ndtr

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines.protocol import UnsupportedModelError

LinkFunction = Callable[[FloatArray], object]
type LinkSteps = tuple[LinkFunction, ...]
"""The functions that a model applies to its raw scores, in order. It is empty for the identity."""


def apply_identity_link(scores: FloatArray) -> None:
    pass


def apply_exp(scores: FloatArray) -> None:
    np.exp(scores, out=scores)


def apply_sigmoid(scores: FloatArray) -> None:
    np.negative(scores, out=scores)
    apply_exp(scores)
    scores += 1
    np.reciprocal(scores, out=scores)


def apply_softplus(scores: FloatArray) -> None:
    np.logaddexp(0, scores, out=scores)


def apply_softmax(scores: FloatArray) -> None:
    scores -= scores.max(axis=0)
    apply_exp(scores)
    scores /= scores.sum(axis=0)


def apply_complement(probabilities: FloatArray) -> None:
    np.subtract(1, probabilities, out=probabilities)


def normalize_probabilities(probabilities: FloatArray) -> None:
    """Scale the probabilities of one-vs-rest classifiers to sum to 1. Where all are 0, the result is NaN."""
    probabilities /= probabilities.sum(axis=0)


def build_scaling_steps(factor: float) -> LinkSteps:
    """Build the steps that multiply the scores by ``factor``."""
    if factor == 1:
        return ()
    return (lambda scores: np.multiply(scores, factor, out=scores),)


def _apply_logit(probabilities: FloatArray) -> None:
    logit(probabilities, out=probabilities)


def _apply_log(values: FloatArray) -> None:
    np.log(values, out=values)


def _apply_normal_cdf(scores: FloatArray) -> None:
    ndtr(scores, out=scores)


def _apply_cauchy_cdf(scores: FloatArray) -> None:
    np.arctan2(1, -scores, out=scores)
    scores /= np.pi


def _apply_gumbel_cdf(scores: FloatArray) -> None:
    np.exp(-np.exp(-scores), out=scores)


def _apply_power(exponent: float, scores: FloatArray) -> None:
    scores **= exponent


_STEPS_BY_LINK_NAME: dict[str, LinkSteps] = {
    "identity": (),
    "log": (apply_exp,),
    "logc": (apply_exp, apply_complement),
    "logit": (apply_sigmoid,),
    "probit": (_apply_normal_cdf,),
    "cauchy": (_apply_cauchy_cdf,),
    "loglog": (_apply_gumbel_cdf,),
    "cloglog": (*build_scaling_steps(-1), _apply_gumbel_cdf, apply_complement),
    "cdf(logistic)": (apply_sigmoid,),
    "cdf(norm)": (_apply_normal_cdf,),
    "sqrt": (partial(_apply_power, 2),),
    "inversepower": (partial(_apply_power, -1),),
    "inversesquared": (partial(_apply_power, -0.5),),
}
"""The inverse of each link, by its name in ``ModelAdapter.get_link_function_name``."""
_STEPS_BY_SKLEARN_LINK: dict[str, LinkSteps] = {
    "IdentityLink": (),
    "LogLink": (apply_exp,),
    "LogitLink": (apply_sigmoid,),
    "HalfLogitLink": (*build_scaling_steps(2), apply_sigmoid),
    "MultinomialLogit": (apply_softmax,),
}


def get_known_steps(steps_by_name: dict[str, LinkSteps], name: str, setting: str) -> LinkSteps:
    """Return ``steps_by_name[name]``, or raise ``UnsupportedModelError`` with the model's ``setting`` and ``name``."""
    if name not in steps_by_name:
        raise UnsupportedModelError(f"no fast route knows its {setting}, {name}")
    return steps_by_name[name]


def get_inverse_link(link_name: str) -> LinkSteps:
    """Return the inverse of the link that an adapter declares as ``link_name``."""
    return get_known_steps(_STEPS_BY_LINK_NAME, link_name, "link")


def read_sklearn_loss(loss: Estimator) -> LinkSteps:
    """Return the inverse link of a fitted scikit-learn estimator's ``loss`` object."""
    for part in (loss, loss.link):
        if not is_library_class(part, type(part).__name__):
            raise UnsupportedModelError(f"its loss uses the custom class {type(part).__name__}")
    return get_known_steps(_STEPS_BY_SKLEARN_LINK, type(loss.link).__name__, "link")


def build_link_function(steps: LinkSteps, model: CallableModel) -> LinkFunction:
    """Build the function from raw scores to the outputs of ``model``, whose estimator declares ``steps``."""
    if model.output_kind == "share":
        raise UnsupportedModelError("it predicts class labels")
    if model.uses_raw_scores:
        return apply_identity_link
    if model.output_kind == "log-odds":
        steps = _append_step(steps, _apply_logit, inverse=apply_sigmoid)
    elif model.output_kind == "log":
        steps = _append_step(steps, _apply_log, inverse=apply_exp)
    if not steps:
        return apply_identity_link
    return partial(_apply_steps, steps)


def _append_step(steps: LinkSteps, step: LinkFunction, inverse: LinkFunction) -> LinkSteps:
    """Append ``step``, or cancel it against a final ``inverse``, which avoids their rounding errors."""
    if steps[-1:] == (inverse,):
        return steps[:-1]
    return (*steps, step)


def _apply_steps(steps: LinkSteps, scores: FloatArray) -> None:
    with np.errstate(all="ignore"):  # Non-finite values are reported where they are used.
        for step in steps:
            step(scores)
