"""scikit-learn's meta-estimators, each decomposed into its members and a function that combines their predictions.

Predictions have shape (outputs, cells). For two classes they hold only the second, as ``CallableModel`` returns them.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines.trees.forest import require_supported

MemberPredictions = Iterator[FloatArray]
"""The predictions of each member. They are computed lazily, and the consumer may overwrite them."""

_LEAST_SQUARES_CLASS_NAMES = ("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV")
"""Final estimators whose weighted sum is computed directly, because validating their input takes longer."""


class MemberEstimator(NamedTuple):
    """A member of a meta-estimator, with its ``response`` and its input columns. None means all columns."""

    estimator: Estimator
    response: str = "auto"
    column_indices: IntArray | None = None


class MetaEstimatorSpec(NamedTuple):
    """The members of a meta-estimator and the function that combines their predictions."""

    members: list[MemberEstimator]
    combine_predictions: Callable[[MemberPredictions], FloatArray]
    max_error_amplification: float = 1.0
    """The largest factor by which ``combine_predictions`` can multiply a member's rounding error."""


def _sum_predictions(weights: FloatArray, member_predictions: MemberPredictions) -> FloatArray:
    total = next(member_predictions)
    total *= weights[0]
    for weight, predictions in zip(weights[1:], member_predictions, strict=True):
        predictions *= weight
        total += predictions
    return total


def _average_predictions(weights: Sequence[float] | FloatArray, member_predictions: MemberPredictions) -> FloatArray:
    return _sum_predictions(np.asarray(weights, dtype=float) / np.sum(weights), member_predictions)


def _concatenate_predictions(member_predictions: MemberPredictions) -> FloatArray:
    return np.concatenate(list(member_predictions))


def _normalize_probabilities(probabilities: FloatArray) -> FloatArray:
    if len(probabilities) == 1:
        return probabilities
    total = probabilities.sum(axis=0)
    require_supported(total.all(), "every class has a probability of zero")
    probabilities /= total
    return probabilities


def _require_all_classes(model: Estimator, members: Sequence[Estimator]) -> None:
    class_count = len(getattr(model, "classes_", ()))
    have_all_classes = all(len(getattr(member, "classes_", ())) == class_count for member in members)
    require_supported(have_all_classes, "a member lacks a class")


def _list_members(model: Estimator, response: str) -> list[MemberEstimator]:
    return [MemberEstimator(estimator, response) for estimator in model.estimators_]


def _read_transformed_target(model: Estimator, response: str) -> MetaEstimatorSpec:
    def invert_transform(member_predictions: MemberPredictions) -> FloatArray:
        return np.asarray(model.transformer_.inverse_transform(next(member_predictions).T), dtype=float).T

    return MetaEstimatorSpec([MemberEstimator(model.regressor_, response)], invert_transform)


def _read_voting(model: Estimator, response: str) -> MetaEstimatorSpec:
    require_supported(getattr(model, "voting", "soft") == "soft", "it counts hard votes")
    weights = model._weights_not_none or np.ones(len(model.estimators_))
    return MetaEstimatorSpec(_list_members(model, response), partial(_average_predictions, weights))


def _read_bagging(model: Estimator, response: str) -> MetaEstimatorSpec:
    _require_all_classes(model, model.estimators_)
    uses_hard_votes = hasattr(model, "classes_") and not hasattr(model.estimators_[0], "predict_proba")
    require_supported(response == "score" or not uses_hard_votes, "it counts hard votes")
    members = [
        MemberEstimator(estimator, response, column_indices)
        for estimator, column_indices in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    return MetaEstimatorSpec(members, partial(_average_predictions, np.ones(len(members))))


def _read_stacking(model: Estimator, response: str) -> MetaEstimatorSpec:
    methods = [method for method in model.stack_method_ if method != "drop"]
    stacks_labels = hasattr(model, "classes_") and "predict" in methods
    require_supported(not stacks_labels, "it stacks class labels")
    responses = ["score" if method == "decision_function" else "auto" for method in methods]
    members = list(map(MemberEstimator, model.estimators_, responses))
    if model.passthrough:
        members.append(MemberEstimator("passthrough"))
    final_estimator = model.final_estimator_
    if is_library_class(final_estimator, *_LEAST_SQUARES_CLASS_NAMES) and not model.passthrough:
        weights, intercepts = create_adapter(final_estimator).get_linear_parameters(len(members))
        return MetaEstimatorSpec(members, lambda predictions: _sum_predictions(weights[0], predictions) + intercepts)
    final_model = CallableModel(final_estimator, response, np.zeros((2, final_estimator.n_features_in_)))

    def predict_stack(member_predictions: MemberPredictions) -> FloatArray:
        return final_model(_concatenate_predictions(member_predictions).T)

    # A nonlinear final estimator, such as a tree, may be discontinuous.
    return MetaEstimatorSpec(members, predict_stack, 1.0 if hasattr(final_estimator, "coef_") else np.inf)


def _apply_isotonic_calibrator(calibrator: Estimator, scores: FloatArray) -> FloatArray:
    return np.interp(scores, calibrator.X_thresholds_, calibrator.y_thresholds_)


def _apply_sigmoid_calibrator(calibrator: Estimator, scores: FloatArray) -> FloatArray:
    scores *= calibrator.a_
    scores += calibrator.b_
    with np.errstate(over="ignore"):
        np.exp(scores, out=scores)
    scores += 1
    return np.reciprocal(scores, out=scores)


def _compute_max_isotonic_slope(folds: Sequence[Estimator]) -> float:
    """Return the steepest slope of any fold's isotonic calibrators, and at least 1."""
    slopes = [
        (np.diff(calibrator.y_thresholds_) / np.diff(calibrator.X_thresholds_)).max(initial=1)
        for fold in folds
        for calibrator in fold.calibrators
    ]
    return max(slopes, default=1.0)


def _read_calibrated_classifier(model: Estimator, response: str) -> MetaEstimatorSpec:
    folds = model.calibrated_classifiers_
    _require_all_classes(model, [fold.estimator for fold in folds])
    require_supported(model.method in ("sigmoid", "isotonic"), f"it calibrates by {model.method}")
    is_isotonic = model.method == "isotonic"
    if is_isotonic:
        apply_calibrator = _apply_isotonic_calibrator
    else:
        apply_calibrator = _apply_sigmoid_calibrator
    # Since scikit-learn 1.10, probabilities are calibrated if the member has them, and a sigmoid takes their log-odds.
    prefers_probabilities = hasattr(sys.modules[type(model).__module__], "_ensure_logits")
    takes_log_odds = prefers_probabilities and not is_isotonic and hasattr(folds[0].estimator, "predict_proba")
    dtype = create_adapter(folds[0].estimator).get_prediction_dtype()
    epsilon = float(np.finfo(dtype).eps)
    # No engine reproduces the rounding of a single-precision probability, so its log-odds are simply the raw score.
    uses_link_scale = takes_log_odds and dtype == np.float32 and len(model.classes_) == 2

    def calibrate_fold(fold: Estimator, scores: FloatArray) -> FloatArray:
        if uses_link_scale:
            scores.clip(logit(epsilon), logit(1 - epsilon), out=scores)
        elif takes_log_odds:
            scores.clip(epsilon, 1 - epsilon, out=scores)
            scores /= 1 - scores
            np.log(scores, out=scores)
        for calibrator, class_scores in zip(fold.calibrators, scores, strict=True):
            class_scores[:] = apply_calibrator(calibrator, class_scores)
        return _normalize_probabilities(scores)

    def average_folds(member_predictions: MemberPredictions) -> FloatArray:
        return _average_predictions(np.ones(len(folds)), map(calibrate_fold, folds, member_predictions))

    if uses_link_scale:
        member_response = "link"
    else:
        member_response = response if prefers_probabilities else "score"
    members = [MemberEstimator(fold.estimator, member_response) for fold in folds]
    return MetaEstimatorSpec(members, average_folds, _compute_max_isotonic_slope(folds) if is_isotonic else 1.0)


def _read_one_vs_rest(model: Estimator, response: str) -> MetaEstimatorSpec:
    has_exclusive_probabilities = response != "score" and hasattr(model, "predict_proba") and not model.multilabel_

    def combine_classes(member_predictions: MemberPredictions) -> FloatArray:
        predictions = _concatenate_predictions(member_predictions)
        if has_exclusive_probabilities:
            return _normalize_probabilities(predictions)
        return predictions

    return MetaEstimatorSpec(_list_members(model, response), combine_classes)


def _read_multi_output(model: Estimator, response: str) -> MetaEstimatorSpec:
    def add_negative_class(predictions: FloatArray) -> FloatArray:
        if hasattr(model, "classes_") and len(predictions) == 1:
            return np.concatenate([1 - predictions, predictions])
        return predictions

    def combine_targets(member_predictions: MemberPredictions) -> FloatArray:
        return _concatenate_predictions(map(add_negative_class, member_predictions))

    return MetaEstimatorSpec(_list_members(model, response), combine_targets)


_READER_BY_CLASS_NAME: dict[str, Callable[[Estimator, str], MetaEstimatorSpec]] = {
    "BaggingClassifier": _read_bagging,
    "BaggingRegressor": _read_bagging,
    "CalibratedClassifierCV": _read_calibrated_classifier,
    "MultiOutputClassifier": _read_multi_output,
    "MultiOutputRegressor": _read_multi_output,
    "OneVsRestClassifier": _read_one_vs_rest,
    "StackingClassifier": _read_stacking,
    "StackingRegressor": _read_stacking,
    "TransformedTargetRegressor": _read_transformed_target,
    "VotingClassifier": _read_voting,
    "VotingRegressor": _read_voting,
}


def is_meta_estimator(model: Estimator) -> bool:
    """Return whether ``read_meta_estimator`` has a reader for the class of ``model``."""
    return is_library_class(model, *_READER_BY_CLASS_NAME)


def read_meta_estimator(model: Estimator, uses_raw_scores: bool = False) -> MetaEstimatorSpec:
    """Decompose ``model``, or with ``uses_raw_scores`` its ``decision_function``.

    Raise ``UnsupportedModelError`` if its settings prevent that.
    """
    return _READER_BY_CLASS_NAME[type(model).__name__](model, "score" if uses_raw_scores else "auto")
