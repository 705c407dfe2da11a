"""The functions that linear models and networks declare between their scores and their predictions."""

import numpy as np

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.link_functions import LinkSteps, apply_sigmoid, apply_softmax
from effect_widgets.prediction.engines.protocol import UnsupportedModelError

_STEPS_BY_OUTPUT_ACTIVATION: dict[str, LinkSteps] = {
    "identity": (),
    "exp": (link_functions.apply_exp,),
    "logistic": (apply_sigmoid,),
    "softmax": (apply_softmax,),
}


def read_network_link(estimator: Estimator) -> LinkSteps:
    return link_functions.get_known_steps(_STEPS_BY_OUTPUT_ACTIVATION, estimator.out_activation_, "output activation")


def read_linear_link(estimator: Estimator, uses_raw_scores: bool) -> LinkSteps:
    """Return the steps from the linear scores of ``estimator`` to its predictions or probabilities.

    With ``uses_raw_scores``, only check that its ``decision_function`` returns those scores.
    """
    if is_library_class(estimator, "SVC", "NuSVC") and len(estimator.classes_) > 2:
        raise UnsupportedModelError("it combines classifiers of pairs of classes")
    if uses_raw_scores:
        return ()
    if hasattr(estimator, "classes_"):
        return _read_classifier_link(estimator)
    if hasattr(estimator, "_base_loss"):
        return link_functions.read_sklearn_loss(estimator._base_loss)
    adapter = create_adapter(estimator)
    steps = link_functions.get_inverse_link(adapter.get_link_function_name())
    # For an outcome of two categories, a GLM predicts the first, and the stored output is the second.
    if adapter.get_class_labels() is not None and hasattr(estimator.model, "family"):
        return (*steps, link_functions.apply_complement)
    return steps


def _read_classifier_link(estimator: Estimator) -> LinkSteps:
    is_binary = len(estimator.classes_) == 2
    if is_library_class(estimator, "SGDClassifier"):
        steps_by_loss: dict[str, LinkSteps] = {"log_loss": (apply_sigmoid,), "modified_huber": (_apply_clipped_ramp,)}
        return _add_normalization(link_functions.get_known_steps(steps_by_loss, estimator.loss, "loss"), is_binary)
    if is_library_class(estimator, "LogisticRegression", "LogisticRegressionCV"):
        return _read_logistic_link(estimator, is_binary)
    if is_library_class(estimator, "LinearDiscriminantAnalysis"):
        return (apply_sigmoid if is_binary else apply_softmax,)
    raise UnsupportedModelError(f"no fast route knows how a linear {type(estimator).__name__} computes probabilities")


def _read_logistic_link(estimator: Estimator, is_binary: bool) -> LinkSteps:
    # Before scikit-learn 1.8, multi_class or the solver could select another scheme than the default.
    scheme = getattr(estimator, "multi_class", "auto")
    if scheme == "multinomial" and is_binary:
        return (*link_functions.build_scaling_steps(2), apply_sigmoid)
    if is_binary or scheme == "ovr" or estimator.solver == "liblinear":
        return _add_normalization((apply_sigmoid,), is_binary)
    return (apply_softmax,)


def _add_normalization(steps: LinkSteps, is_binary: bool) -> LinkSteps:
    if is_binary:
        return steps
    return (*steps, link_functions.normalize_probabilities)


def _apply_clipped_ramp(scores: FloatArray) -> None:
    """Map scores from -1 to 1 linearly to probabilities. If every class gets 0, all get the same probability."""
    np.clip(scores, -1, 1, out=scores)
    scores += 1
    scores /= 2
    if len(scores) > 1:
        scores += ~scores.any(axis=0)
