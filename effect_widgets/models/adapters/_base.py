"""The interface between this package and a model library."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import RowDeclarations
from effect_widgets.models.adapters._objectives import ClassWeighting, DecisionThreshold, Objective, merge_objectives
from effect_widgets.models.arrays import RawPredictions
from effect_widgets.models.libraries import LIBRARY_NAMES
from effect_widgets.notes import Note

type PredictFunction = Callable[[NativeTable], RawPredictions]
type ClassLabels = Any
"""A list or array of labels of any type. For several targets, a list with one such entry for each target."""
type StateReader = Callable[[], object]
"""A function whose result compares unequal to an earlier one once the estimator has changed."""

_PREDICT_METHODS = ("predict", "predict_proba", "decision_function")


def to_missing_codes(value: Hashable) -> tuple[Hashable, ...]:
    """Convert the value of a parameter such as ``missing_values`` to codes. None and NaN need no code."""
    if pd.isna(value):
        return ()
    return (value,)


def format_transformer_refusal(class_name: str) -> str:
    return (
        f"model is a {class_name}, which only transforms. If it prepares X for a model, pass that model, and this as "
        "transform=. To explain one of its outputs, pass lambda X: np.asarray(model.transform(X))[:, 0]."
    )


def _keeps_column_names(transformer: Estimator) -> bool:
    try:
        return list(transformer.get_feature_names_out()) == list(transformer.feature_names_in_)
    except AttributeError:  # It, or one of its steps, does not name its outputs.
        return False


class ModelAdapter:
    """Uniform access to an estimator. It caches nothing, so it stays valid when the estimator is refitted.

    The defaults serve functions and unknown classes: they follow scikit-learn's conventions where the estimator has
    the attributes, and otherwise declare nothing. To add a declaration, give it such a default here, and override it
    in the libraries that have it. If it also holds through a pipeline or a search, forward it in ``WrapperAdapter``.
    """

    is_library_model = False
    """Whether the estimator's class extends one of a supported library."""
    priority = 100
    """The rank among the libraries in one class's MRO. The highest is used."""
    declares_output_kind = False
    """Whether the library distinguishes classifiers from regressors. If not, that is inferred from the predictions."""
    has_readable_state = False
    """Whether every change to the library's objects shows in their attributes or in ``get_state_reader``."""
    stateless_packages: tuple[str, ...] = ()
    """The library's extension modules whose objects need no change detection."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    @property
    def final_adapter(self) -> "ModelAdapter":
        """The adapter of the estimator inside all pipelines, searches and frozen wrappers."""
        return self

    def list_input_members(self) -> list["ModelAdapter"]:
        """Return the adapters of the fitted estimators to which this one passes its whole input unchanged."""
        return []

    def list_output_members(self) -> list["ModelAdapter"]:
        """Return the adapters of the estimators whose predictions this one returns or averages, uncalibrated."""
        return []

    def get_class_name(self) -> str:
        """Return the name by which users know this kind of model."""
        return type(self.estimator).__name__

    # Predicting

    def can_predict(self) -> bool:
        """Return whether the estimator is a function or has a method that the getters below can return."""
        return callable(self.estimator) or any(hasattr(self.estimator, name) for name in _PREDICT_METHODS)

    def get_predict_function(self) -> PredictFunction:
        """Return the function for a regressor's predictions."""
        if hasattr(self.estimator, "predict"):
            return self.estimator.predict
        return self.estimator

    def is_equivalent_to_predict_method(self) -> bool:
        """Return whether the estimator replaces its bound ``predict``, so that its stored training data is used."""
        return False

    def format_predict_call(self) -> str:
        """Return Python code that calls ``model`` on the table ``X``, for use in an error message."""
        if hasattr(self.estimator, "predict"):
            return "model.predict(X)"
        return "model(X)"

    def get_probability_function(self) -> PredictFunction | None:
        """Return the function for a classifier's probabilities, if it has one."""
        return getattr(self.estimator, "predict_proba", None)

    def get_raw_score_function(self) -> PredictFunction | None:
        """Return the function for the scores on the link scale, if there is one."""
        return getattr(self.estimator, "decision_function", None)

    def wrap_in_inference_mode(self, predict: PredictFunction) -> PredictFunction:
        """Wrap ``predict``, which calls the estimator, so that training-only behavior such as dropout is disabled."""
        return predict

    def predicts_rows_independently(self) -> bool:
        """Return whether the specification proves that a row's prediction does not depend on the other rows."""
        return False

    def get_prediction_dtype(self) -> type[np.floating]:
        """Return the precision in which the library computes predictions."""
        return np.float64

    # Outputs

    def get_class_labels(self) -> ClassLabels | None:
        """Return the class or cluster labels, or None for a regressor."""
        labels = getattr(self.estimator, "classes_", None)
        if labels is not None and len(labels):
            return labels
        return self.get_cluster_labels()

    def get_cluster_labels(self) -> IntArray | None:
        """Return the cluster labels, or None if the estimator is not a clustering."""
        return None

    def is_outlier_detector(self) -> bool:
        return False

    def is_multilabel(self) -> bool:
        """Return whether a classifier has one output for each of several binary targets."""
        return False

    def has_unbounded_probabilities(self) -> bool:
        """Return whether ``get_probability_function`` gives mere scores, because of the objective."""
        return any(member.has_unbounded_probabilities() for member in self.list_output_members())

    def get_target_border(self) -> float | None:
        """Return the value above which a numeric y was taken as the second class, if there is one."""
        return None

    def has_pairwise_scores(self) -> bool:
        """Return whether ``decision_function`` scores pairs of classes (one-vs-one)."""
        return getattr(self.final_adapter.estimator, "decision_function_shape", "") == "ovo"

    def has_binary_outcome(self) -> bool:
        """Return whether the single output of ``get_predict_function`` is the probability of a binary outcome."""
        return False

    def get_outcome_name(self) -> str:
        """Return the name of the outcome in the training data, or "" if the estimator does not store it."""
        return ""

    def get_outcome_transform(self) -> Callable[[FloatArray], FloatArray] | None:
        """Return the function that was applied to the outcome before fitting, if one is declared."""
        return None

    def is_outcome_transformed(self, y: FloatArray) -> bool | None:
        """Return whether ``get_outcome_transform`` was already applied to ``y``. None if the model cannot tell."""
        return None

    def has_composite_outcome(self) -> bool:
        """Return whether the fitted outcome is computed from several columns or rows, as successes per trial are."""
        return False

    def compute_composite_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.Series:
        """Return the fitted outcome for the rows of ``table_adapter``. It requires ``has_composite_outcome``."""
        raise NotImplementedError

    def get_refusal_message(self) -> str | None:
        """Return an error message with a remedy if the estimator's class is known and cannot be explained."""
        return None

    def build_prediction_note(self) -> Note | None:
        """Build a note about a property of the predictions that a user might not expect."""
        return None

    # Input columns

    def get_column_names(self) -> list[str] | None:
        """Return the names of the training columns, or None if they are unknown or generated."""
        for attribute in ("feature_names_in_", "feature_names_", "feature_names"):
            names = getattr(self.estimator, attribute, None)
            if names is not None:
                generated_names = [str(index) for index in range(len(names))]
                return None if list(names) == generated_names else list(names)
        return None

    def find_precomputed_setting(self) -> str | None:
        """Return the setting, if any, by which the input is a matrix of kernel values or distances."""
        return next(filter(None, (member.find_precomputed_setting() for member in self.list_input_members())), None)

    def get_implicit_column_names(self) -> list[str]:
        """Return the names in ``get_column_names`` that X may omit, such as that of a constant."""
        return []

    def get_formula(self) -> str:
        """Return the model formula, or "" if there is none."""
        return ""

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        """Return the indices, among the estimator's ``column_count`` inputs, of those that it treats as categorical."""
        is_categorical = getattr(self.estimator, "is_categorical_", None)
        if is_categorical is None:
            return []
        return np.flatnonzero(is_categorical).tolist()

    def get_missing_codes(self) -> tuple[Hashable, ...]:
        """Return the values other than NaN that the estimator or transformer treats as missing in its input.

        They hold for every column. Those of a later step of a pipeline, or of a ColumnTransformer, must be traced.
        """
        codes = (code for member in self.list_input_members() for code in member.get_missing_codes())
        return tuple(dict.fromkeys(codes))

    def uses_only_transform_output(self, transform: Estimator) -> bool:
        """Return whether ``transform`` is a fitted transformer whose output is the estimator's whole input.

        It is not if it was fitted on a proper subset of the estimator's columns, or if it keeps the names of its
        columns, by which a formula reads them from X.
        """
        if not hasattr(transform, "transform"):
            return False
        transformed_names = getattr(transform, "feature_names_in_", None)
        if transformed_names is not None and self.get_formula():
            return not _keeps_column_names(transform)
        model_names = self.get_column_names()
        if transformed_names is None or model_names is None:
            return True
        return not set(transformed_names) < set(model_names) - set(self.get_implicit_column_names())

    # Declared settings

    def get_link_function_name(self) -> str:
        """Return the library's name for a regressor's link function in lower case, or "identity" if it has none."""
        loss = getattr(self.estimator, "_base_loss", None) or getattr(self.estimator, "_loss", None)
        if getattr(self.estimator, "out_activation_", None) == "exp":
            return "log"
        if loss is not None and hasattr(loss, "link"):
            return type(loss.link).__name__.lower().removesuffix("link")
        return "identity"

    def get_objective(self) -> Objective:
        """Return what the loss makes the estimator predict."""
        return merge_objectives([member.get_objective() for member in self.list_output_members()])

    def get_probability_link_name(self) -> str:
        """Return the name of a classifier's link function, as in ``get_link_function_name``."""
        return "logit"

    def get_weight_name(self) -> str:
        """Return the name of the weights that ``find_row_declarations`` declares, or "" if the fit has none."""
        return ""

    def list_class_weightings(self) -> list[ClassWeighting]:
        """Return the settings that reweight the classes, unless the probabilities are calibrated afterwards."""
        return [weighting for member in self.list_output_members() for weighting in member.list_class_weightings()]

    def is_quantile_or_class_weighted(self) -> bool:
        """Return whether a quantile loss or class weights may put the mean prediction far from the mean outcome."""
        weightings = self.list_class_weightings()
        return self.get_objective().is_asymmetric or any(weighting.has_effect(lambda: None) for weighting in weightings)

    def get_decision_threshold(self, target_index: int) -> DecisionThreshold | None:
        """Return the threshold that ``predict`` applies for a binary target, or None if it picks the likelier class."""
        return None

    def has_exposure(self) -> bool:
        """Return whether the estimator was fitted with an exposure, so that its predictions are rates."""
        return False

    def has_omitted_offset(self) -> bool:
        """Return whether the estimator was fitted with an offset that is no exposure, and predicts without it."""
        return False

    def predict_with_offset(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> FloatArray:
        """Return the predictions with each row's offset, of shape (outputs, rows), if ``has_omitted_offset``.

        Raise ValueError if the offset of the rows of ``table_adapter`` is not known.
        """
        raise NotImplementedError

    def find_row_declarations(self, table_adapter: TableAdapter, y: pd.DataFrame | None = None) -> RowDeclarations:
        """Return the values that are stored for the rows of ``table_adapter``, if all are training rows."""
        return RowDeclarations()

    def get_base_rate(self) -> float | None:
        """Return the factor that a log-link model applies in place of an offset when it predicts without one."""
        return None

    def is_linear(self) -> bool:
        """Return whether the raw scores are given by ``get_linear_parameters``."""
        return False

    def get_linear_parameters(self, column_count: int) -> tuple[FloatArray, FloatArray]:
        """Return copies of the coefficients, shape (outputs, ``column_count``), and intercepts, shape (outputs, 1)."""
        raise NotImplementedError

    # State

    def get_fitted_flag(self) -> bool | None:
        """Return the library's own record of whether the estimator is fitted, or None if it has none."""
        return None

    def is_fitted(self) -> bool:
        """Return False if the estimator is known not to be fitted."""
        fitted_flag = self.final_adapter.get_fitted_flag()
        if fitted_flag is not None:
            return fitted_flag
        final_estimator = self.final_adapter.estimator
        # A user's class need not follow the conventions that check_is_fitted relies on.
        is_builtin = type(final_estimator).__module__.startswith(LIBRARY_NAMES)
        if not is_builtin or not hasattr(self.estimator, "__sklearn_tags__"):
            return final_estimator is not None
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(final_estimator)
        except NotFittedError:
            return False
        return True

    def validate_fitted(self) -> None:
        if not self.is_fitted():
            class_name = type(self.estimator).__name__
            raise ValueError(f"model is a {class_name} that is not fitted. Call model.fit(X, y) first.")

    def get_state_reader(self) -> StateReader | None:
        """Return a reader for state that is not in the Python attributes. It is used at any depth in a model."""
        return None

    def get_root_state_reader(self) -> StateReader | None:
        """Return a reader for further state, which is used only if the estimator is not inside another."""
        return None
