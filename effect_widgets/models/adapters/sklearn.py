"""scikit-learn, and the libraries that extend its base classes and have no adapter of their own."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.models.adapters import _objectives as objectives
from effect_widgets.models.adapters._base import (
    ClassLabels,
    ModelAdapter,
    StateReader,
    format_transformer_refusal,
    to_missing_codes,
)
from effect_widgets.models.adapters._factory import create_adapter
from effect_widgets.models.arrays import snapshot_array
from effect_widgets.models.libraries import is_library_class

_CATEGORICAL_INPUT_CLASSES = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "CategoricalNB")
_THIRD_PARTY_ENCODER_MODULES = ("category_encoders", "feature_engine.encoding")
_IMPUTER_CLASSES = ("SimpleImputer", "KNNImputer", "IterativeImputer", "MissingIndicator")
_THRESHOLD_CLASSES = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
_BAGGING_CLASSES = ("BaggingClassifier", "BaggingRegressor")
_STACKING_CLASSES = ("StackingClassifier", "StackingRegressor")
_PARALLEL_CLASSES = (
    "VotingClassifier",
    "VotingRegressor",
    "MultiOutputClassifier",
    "MultiOutputRegressor",
    "OneVsRestClassifier",
    "OneVsOneClassifier",
    "OutputCodeClassifier",
    "AdaBoostClassifier",
    "AdaBoostRegressor",
)
"""The meta-estimators that pass their input to each of ``estimators_``, and combine the results by a fixed rule."""
_CHAIN_CLASSES = ("ClassifierChain", "RegressorChain")
_SELECTOR_CLASSES = ("RFE", "RFECV")
_DELEGATING_CLASSES = (*_SELECTOR_CLASSES, "SelfTrainingClassifier", "RANSACRegressor")
"""The meta-estimators that return the predictions of their ``estimator_``."""
_BIASED_SETTING_VALUES = (
    "absolute_error",
    "epsilon_insensitive",
    "huber",
    "median",
    "constant",
    "uniform",
    "most_frequent",
)
"""The losses, and the strategies of a dummy model, that do not estimate the mean."""
_BIASED_LOSS_BY_CLASS = {
    "HuberRegressor": "a Huber loss",
    **dict.fromkeys(("SVR", "NuSVR"), "an epsilon-insensitive loss"),
}


def _list_members(estimator: Estimator) -> list[Estimator]:
    """Return the fitted estimators to which a meta-estimator passes its input, or some columns of it."""
    if is_library_class(estimator, *_PARALLEL_CLASSES, *_STACKING_CLASSES, *_BAGGING_CLASSES, *_CHAIN_CLASSES):
        return list(estimator.estimators_)
    if is_library_class(estimator, "CalibratedClassifierCV"):
        return [fold.estimator for fold in estimator.calibrated_classifiers_]
    if is_library_class(estimator, "TransformedTargetRegressor"):
        return [estimator.regressor_]
    if is_library_class(estimator, *_THRESHOLD_CLASSES, *_DELEGATING_CLASSES):
        # A FixedThresholdClassifier around a fitted estimator need not be fitted itself.
        return [getattr(estimator, "estimator_", estimator.estimator)]
    return []


def _read_loss(estimator: Estimator) -> objectives.Objective:
    """Read the objective of an estimator that has no members."""
    if is_library_class(estimator, "QuantileRegressor"):
        return objectives.build_quantile_objective(f"quantile={estimator.quantile:g}", [estimator.quantile])
    for class_name, loss in _BIASED_LOSS_BY_CLASS.items():
        if is_library_class(estimator, class_name):
            return objectives.Objective(bias_settings=(loss,))
    for name in ("loss", "criterion", "strategy"):
        value = getattr(estimator, name, None)
        if not isinstance(value, str):
            continue
        setting = objectives.format_setting(name, value)
        level = getattr(estimator, "quantile", getattr(estimator, "alpha", None))
        if value == "quantile" and isinstance(level, float | int):
            return objectives.build_quantile_objective(setting, [level])
        if value in _BIASED_SETTING_VALUES:
            return objectives.Objective(bias_settings=(setting,))
    if "quantile" in type(estimator).__name__.lower():  # Another library's, such as a quantile forest.
        return objectives.Objective(bias_settings=("a quantile loss",), is_asymmetric=True)
    return objectives.Objective()


def _transform_objective(model: Estimator, objective: objectives.Objective) -> objectives.Objective:
    """Return the objective of a TransformedTargetRegressor whose regressor has ``objective``."""
    transformer = model.transformer_
    points = np.tile([[0.25], [0.5], [0.75]], getattr(transformer, "n_features_in_", 1))
    try:
        with np.errstate(all="ignore"):
            steps = np.diff(np.asarray(transformer.inverse_transform(points), dtype=float), axis=0)
    except ValueError:  # The points are outside its domain.
        steps = np.full((2, 1), np.nan)
    # An increasing function preserves quantiles, but only a linear one preserves the mean.
    if not np.all(steps > 0) or not all(statistic.is_quantile for statistic in objective.statistics):
        objective = replace(objective, statistics=())
    if objective.statistics or np.allclose(steps[0], steps[1], rtol=1e-6, atol=0):
        return objective
    if model.func is None:
        setting = f"transformer={type(transformer).__name__}"
    else:
        setting = f"func={getattr(model.func, '__name__', type(model.func).__name__)}"
    return replace(objective, bias_settings=(*objective.bias_settings, setting))


def _read_priors(estimator: Estimator) -> list[objectives.ClassWeighting]:
    """Read the priors that replace the class frequencies in naive Bayes and discriminant analysis."""
    priors = getattr(estimator, "priors", getattr(estimator, "class_prior", None))
    if is_library_class(estimator, "ComplementNB"):
        setting = "ComplementNB, which ignores the class frequencies"
        priors = None
    elif priors is not None and np.shape(priors) == (len(estimator.classes_),):
        setting = objectives.format_setting("priors" if hasattr(estimator, "priors") else "class_prior", priors)
    elif isinstance(priors, str) and priors == "uniform":
        setting = "priors='uniform'"
        priors = None
    elif not getattr(estimator, "fit_prior", True):
        setting = "fit_prior=False"
        priors = None
    else:
        return []
    class_counts = getattr(estimator, "class_count_", None)
    weighting = objectives.ClassWeighting(setting, priors=priors)
    if class_counts is None or not np.all(class_counts):
        return [weighting]
    return [replace(weighting, weights=weighting.compute_weights(class_counts))]


def _read_threshold(model: Estimator) -> objectives.DecisionThreshold:
    """Read the threshold of a threshold classifier, which predicts ``pos_label`` at or above it."""
    is_probability = model.response_method != "decision_function" and hasattr(model, "predict_proba")
    if is_library_class(model, "TunedThresholdClassifierCV"):
        value = model.best_threshold_
        positive_label = model._curve_scorer._get_pos_label()
    else:
        value = model.threshold
        positive_label = model.pos_label
    total = float(is_probability)  # The sum of the two classes' values.
    if isinstance(value, str):
        value = total / 2
    if positive_label is not None and positive_label == _list_members(model)[0].classes_[0]:
        return objectives.DecisionThreshold(total - float(value), is_probability)
    return objectives.DecisionThreshold(float(value), is_probability, is_inclusive=True)


def _read_platt_threshold(model: Estimator) -> objectives.DecisionThreshold | None:
    """Return the probability at a score of 0, where the decision of a binary support vector classifier changes."""
    # The public names of these coefficients are deprecated. They are empty without probability=True.
    slopes = np.ravel(getattr(model, "_probA", []))
    if len(slopes) != 1 or slopes[0] >= 0:  # A negative slope makes the probability increase with the score.
        return None
    probability = float(expit(model._probB[0]))
    if not 0 < probability < 1:
        return None
    return objectives.DecisionThreshold(probability, raw_score=0.0)


class SklearnAdapter(ModelAdapter):
    """A scikit-learn estimator, or a class that extends one."""

    is_library_model = True
    priority = 30
    declares_output_kind = True
    has_readable_state = True
    stateless_packages = ("_loss",)

    def list_input_members(self) -> list[ModelAdapter]:
        if is_library_class(self.estimator, *_BAGGING_CLASSES, *_SELECTOR_CLASSES):
            return []
        return list(map(create_adapter, _list_members(self.estimator)))

    def list_output_members(self) -> list[ModelAdapter]:
        if is_library_class(self.estimator, *_STACKING_CLASSES):
            return [create_adapter(self.estimator.final_estimator_)]
        if is_library_class(self.estimator, "CalibratedClassifierCV"):
            return []
        return list(map(create_adapter, _list_members(self.estimator)))

    def get_class_labels(self) -> ClassLabels | None:
        estimator = self.estimator
        if is_library_class(estimator, "ClassifierChain"):  # Unlike its outputs, its classes_ are in the chain's order.
            return [estimator.classes_[index] for index in np.argsort(estimator.order_)]
        if is_library_class(estimator, "FixedThresholdClassifier"):  # It may have no classes_ until it is fitted.
            return self.list_output_members()[0].get_class_labels()
        return super().get_class_labels()

    def is_multilabel(self) -> bool:
        estimator = self.estimator
        if is_library_class(estimator, "ClassifierChain"):
            return True
        if is_library_class(estimator, "StackingClassifier"):
            return isinstance(estimator._label_encoder, list)
        binarizer = getattr(estimator, "label_binarizer_", getattr(estimator, "_label_binarizer", None))
        return getattr(binarizer, "y_type_", "") == "multilabel-indicator"

    def get_refusal_message(self) -> str | None:
        estimator = self.estimator
        if self.can_predict():
            return None
        prefix = f"model is a {self.get_class_name()}"
        if is_library_class(estimator, "LocalOutlierFactor"):
            return f"{prefix}, which scores only its training rows. Pass LocalOutlierFactor(novelty=True).fit(X)."
        if hasattr(estimator, "labels_") and hasattr(estimator, "fit_predict"):
            return (
                f"{prefix}, which cannot assign new rows to its clusters. Pass a classifier that has learned them: "
                "KNeighborsClassifier(1).fit(X, model.labels_)."
            )
        if hasattr(estimator, "transform"):
            return format_transformer_refusal(self.get_class_name())
        return None

    def find_precomputed_setting(self) -> str | None:
        for name in ("kernel", "metric", "affinity"):
            value = getattr(self.estimator, name, None)
            if isinstance(value, str) and value == "precomputed":
                return objectives.format_setting(name, value)
        return super().find_precomputed_setting()

    def get_objective(self) -> objectives.Objective:
        estimator = self.estimator
        if is_library_class(estimator, "TransformedTargetRegressor"):
            return _transform_objective(estimator, super().get_objective())
        if self.list_output_members():
            return super().get_objective()
        return _read_loss(estimator)

    def list_class_weightings(self) -> list[objectives.ClassWeighting]:
        estimator = self.estimator
        weightings = super().list_class_weightings()
        # A support vector classifier's probabilities are calibrated on unweighted rows.
        if not hasattr(estimator, "classes_") or is_library_class(estimator, "SVC", "NuSVC"):
            return weightings
        if hasattr(estimator, "sampling_strategy"):  # An ensemble of imbalanced-learn.
            setting = objectives.format_setting("sampling_strategy", estimator.sampling_strategy)
            weightings.append(objectives.ClassWeighting(setting))
        return [*weightings, *objectives.read_class_weight(estimator), *_read_priors(estimator)]

    def get_decision_threshold(self, target_index: int) -> objectives.DecisionThreshold | None:
        estimator = self.estimator
        if is_library_class(estimator, *_THRESHOLD_CLASSES):
            return _read_threshold(estimator)
        if is_library_class(estimator, "SVC", "NuSVC"):
            return _read_platt_threshold(estimator)
        if is_library_class(estimator, *_DELEGATING_CLASSES):
            return create_adapter(estimator.estimator_).get_decision_threshold(target_index)
        if is_library_class(estimator, "MultiOutputClassifier"):
            return create_adapter(estimator.estimators_[target_index]).get_decision_threshold(0)
        if is_library_class(estimator, "ClassifierChain"):
            member_index = np.argsort(estimator.order_)[target_index]
            return create_adapter(estimator.estimators_[member_index]).get_decision_threshold(0)
        return None

    def get_cluster_labels(self) -> IntArray | None:
        if not type(self.estimator).__module__.startswith("sklearn.cluster"):
            return None
        if hasattr(self.estimator, "cluster_centers_"):
            return np.arange(len(self.estimator.cluster_centers_))
        return np.unique(self.estimator.labels_)

    def is_outlier_detector(self) -> bool:
        return hasattr(self.estimator, "offset_") and hasattr(self.estimator, "decision_function")

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        estimator = self.estimator
        if is_library_class(estimator, *_CATEGORICAL_INPUT_CLASSES):
            return range(column_count)
        if type(estimator).__module__.startswith(_THIRD_PARTY_ENCODER_MODULES):
            encoded_names = getattr(estimator, "variables_", None) or getattr(estimator, "cols", None) or ()
            return [index for index, name in enumerate(estimator.feature_names_in_) if name in encoded_names]
        return super().find_categorical_columns(column_count)

    def get_missing_codes(self) -> tuple[Hashable, ...]:
        estimator = self.estimator
        if any(base.__name__ in _IMPUTER_CLASSES for base in type(estimator).__mro__):
            return to_missing_codes(estimator.missing_values)
        if is_library_class(estimator, *_BAGGING_CLASSES):  # Its members are clones, and each may see any column.
            return create_adapter(estimator.estimators_[0]).get_missing_codes()
        if is_library_class(estimator, *_SELECTOR_CLASSES):
            return create_adapter(estimator.estimator_).get_missing_codes()
        return super().get_missing_codes()

    def get_link_function_name(self) -> str:
        estimator = self.estimator
        if is_library_class(estimator, *_DELEGATING_CLASSES, "MultiOutputRegressor", "RegressorChain"):
            return self.list_output_members()[0].get_link_function_name()
        if not is_library_class(estimator, "TransformedTargetRegressor"):
            return super().get_link_function_name()
        function = estimator.func or getattr(estimator.transformer, "func", estimator.transformer)
        if function is None:
            return create_adapter(estimator.regressor_).get_link_function_name()
        return "log" if function is np.log else "other"

    def is_linear(self) -> bool:
        module = type(self.estimator).__module__
        is_in_linear_module = module.startswith(("sklearn.linear_model", "sklearn.svm"))
        has_linear_name = module.startswith("sklearn.") and type(self.estimator).__name__.startswith("Linear")
        if not is_in_linear_module and not has_linear_name:
            return False
        return hasattr(self.estimator, "coef_") and hasattr(self.estimator, "intercept_")

    def get_linear_parameters(self, column_count: int) -> tuple[FloatArray, FloatArray]:
        coefficients = self.estimator.coef_
        if sparse.issparse(coefficients):
            coefficients = coefficients.toarray()
        coefficients = np.atleast_2d(np.asarray(coefficients, dtype=float)).copy()
        return coefficients, np.array(self.estimator.intercept_, dtype=float).reshape(-1, 1)

    def get_fitted_flag(self) -> bool | None:
        if is_library_class(self.estimator, "FixedThresholdClassifier"):
            return self.list_output_members()[0].is_fitted()
        return None

    def get_state_reader(self) -> StateReader | None:
        tree = self.estimator
        if not is_library_class(tree, "Tree"):
            return None
        return lambda: (snapshot_array(tree.value), snapshot_array(tree.threshold))


ADAPTER_CLASS = SklearnAdapter
