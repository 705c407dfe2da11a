"""Any model as a function from a table to an array of shape (outputs, rows)."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NoReturn

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from effect_widgets._typing import Estimator, FloatArray, NativeTable
from effect_widgets.models.adapters import (
    SCORE,
    ClassLabels,
    ModelAdapter,
    PredictFunction,
    create_adapter,
    find_inner_adapters,
    find_method_owner,
)
from effect_widgets.models.arrays import RawPredictions, convert_predictions_to_array, validate_single_result
from effect_widgets.models.class_labels import (
    encode_labels_one_hot,
    find_distinct_labels,
    infer_class_labels,
    infer_target_labels,
)
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.models.libraries import LIBRARY_NAMES
from effect_widgets.models.probability_check import ProbabilityCheck, is_in_unit_interval, sums_to_one
from effect_widgets.notes import Note
from effect_widgets.validation import format_unknown_name_error, is_integer

OutputKind = Literal["prediction", "probability", "log-odds", "log", "score", "softmax score", "share"]
"""The meaning of a model's outputs. "share" is the indicator of a predicted label, whose mean is a fraction of rows."""
type ElementwiseFunction = Callable[[FloatArray], FloatArray]

_LINKS: dict[str, tuple[OutputKind, ElementwiseFunction, ElementwiseFunction]] = {
    "logit": ("log-odds", logit, expit),
    "log": ("log", np.log, np.exp),
}
"""For each link that ``response="link"`` supports: the kind of its values, the function, and its inverse."""
_MAX_CLIPPING_ERROR = 1e-6
_MODEL_CHANGED_MESSAGE = "The model keeps changing while it is explained. Finish fitting it, or pass a copy."


class ModelChangedError(ValueError):
    """The model has changed since earlier predictions were computed."""


@dataclass(frozen=True)
class ModelOutput:
    """One output of a model: its names, its computation from the stored predictions, and its relation to y."""

    name: Hashable
    label: str
    """The axis label."""
    stored_index: int
    native_name: Hashable = None
    """The name in the model itself, regardless of ``output_names``."""
    complement_total: float | None = None
    """For the first of two classes, which is not stored: the sum of its prediction and that of the second."""
    factor: float = 1.0
    shift: float = 0.0
    response: ElementwiseFunction | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    y_transform: ElementwiseFunction | None = None
    """The function that maps y to the scale of this output."""
    is_observable: bool = True
    outcome_error: str | None = None
    """The reason, with a remedy, why y cannot be put on the scale of this output. None if it can."""
    target_index: int | None = None
    """The column of y that this output predicts, if the model has several outputs for each of several targets."""
    encode_target: Callable[[pd.Series], FloatArray] | None = None
    """The function from that column to the outcomes of this class, if ``name`` is not simply one of its values."""
    is_rate: bool = False
    notes: tuple[Note, ...] = ()
    get_calibration_notes: Callable[[], tuple[Note, ...]] = field(default=tuple, compare=False)
    """The source of ``calibration_notes``, which reads the model's settings on first use."""
    quantity_label: str | None = None
    """``label`` without its subject, such as "probability". None if ``label`` has no separate subject."""
    is_default: bool = False
    stored_threshold: float | None = None
    """The stored prediction at which the model's decision changes. NaN if it decides on another scale."""
    includes_threshold: bool = False
    """Whether a prediction equal to ``default_threshold`` leads to the same decision as a higher one."""

    @property
    def calibration_notes(self) -> tuple[Note, ...]:
        """The notes for results that compare this output with y."""
        return self.get_calibration_notes()

    @property
    def default_threshold(self) -> float | None:
        """The value of this output at which the model's decision changes, or None if it makes no such decision."""
        if self.stored_threshold is None:
            return None
        return float(self.compute_values(np.full((self.stored_index + 1, 1), self.stored_threshold))[0])

    def compute_values(self, stored_predictions: FloatArray) -> FloatArray:
        """Compute this output from ``stored_predictions``, whose first axis is the stored outputs."""
        values = stored_predictions[self.stored_index]
        if self.complement_total is not None:
            values = self.complement_total - values
        if self.factor != 1 or self.shift:
            values = values * self.factor + self.shift
        if self.response is None:
            return values
        with np.errstate(all="ignore"):  # Infinite values are reported where they are used.
            return np.asarray(self.response(values.flatten()), dtype=float).reshape(values.shape)


class CallableModel:
    """A fitted model on one response scale. The kind of its outputs is inferred from its predictions for ``sample``.

    ``response`` is "auto", "link", or, for a member of a meta-estimator, "score", which selects ``decision_function``
    if there is one. ``y`` provides the class labels if the model does not.
    """

    outputs: list[ModelOutput]

    def __init__(
        self, model: ModelAdapter | Estimator, response: str, sample: NativeTable, y: pd.DataFrame | None = None
    ) -> None:
        self.adapter = create_adapter(model)
        self.estimator = self.adapter.estimator
        self.declaring_adapter = find_method_owner(self.adapter)
        """The adapter that says what the outputs mean. It differs from ``adapter`` only for a bound method."""
        self.response = response
        self.y = y
        self.has_changed = False
        self.output_kind: OutputKind = "prediction"
        self.class_labels: ClassLabels = self.declaring_adapter.get_class_labels()
        self.is_multilabel = self.declaring_adapter.is_multilabel()
        self.is_binary = False
        """Whether there are two classes, of which only the second is stored."""
        self.binary_total = 0.0
        """The sum of the predictions for two classes."""
        self.uses_raw_scores = False
        """Whether it calls the model's function for raw scores, such as ``decision_function``."""
        self.accepts_output_index = False
        """Whether the model returns unnamed columns, so that an output may be selected by its index too."""
        self._sample = sample
        self._call_code = self.adapter.format_predict_call()
        self._link_function: ElementwiseFunction | None = None
        self._probability_check: ProbabilityCheck | None = None
        with suppress_feature_name_warnings():
            raw_predictions = self._predict_sample(sample)
            validate_single_result(raw_predictions, sample.shape[0], self._call_code)
            raw_predictions = self._encode_label_predictions(raw_predictions, y)
            predictions = convert_predictions_to_array(raw_predictions, sample.shape[0])
            self.output_column_names = getattr(raw_predictions, "columns", None)
            self.raw_output_count = len(predictions)
            self._infer_classes(predictions, y)
            self.pre_link_predictions = predictions[-1:] if self.is_binary else predictions
            """The stored outputs for ``sample``, before ``response="link"`` is applied."""
            self.pre_link_output_kind = self.output_kind
            self.validation_predictions = self.pre_link_predictions
            """The result of calling this object on ``sample``."""
            if response == "link":
                self.validation_predictions = self._switch_to_link_scale()
        if self.output_kind == "log-odds":
            self.binary_total = 0.0

    def _predict_sample(self, sample: NativeTable) -> RawPredictions:
        """Set ``_predict`` and ``output_kind``, and return the predictions for ``sample``."""
        estimator = self.estimator
        if self.class_labels is None and hasattr(estimator, "predict_proba") and not hasattr(estimator, "classes_"):
            self._predict: PredictFunction = estimator.predict_proba
            self.output_kind = "probability"
            try:
                predictions = self._predict(_copy_table(sample))
            except Exception:  # Some regressors define predict_proba only to raise.
                if not hasattr(estimator, "predict"):
                    raise
            else:
                self._call_code = "model.predict_proba(X)"
                return predictions
        self._predict, self.output_kind = self._select_predict_function()
        for adapter in (self.adapter, *find_inner_adapters(self.adapter)):
            self._predict = adapter.wrap_in_inference_mode(self._predict)
        return self._predict(_copy_table(sample))

    def _select_predict_function(self) -> tuple[PredictFunction, OutputKind]:
        estimator = self.estimator
        method_name = getattr(estimator, "__name__", "")
        if method_name == "predict_proba":
            return estimator, "probability"
        if method_name == "decision_function" and self.declaring_adapter is not self.adapter:
            return self._select_decision_function(estimator)
        if self.adapter.is_outlier_detector():
            return self._select_decision_function(estimator.decision_function)
        if self.class_labels is None:
            return self.adapter.get_predict_function(), "prediction"
        has_scores = hasattr(estimator, "decision_function")
        if self.response != "score" or not has_scores:
            predict_probabilities = self.adapter.get_probability_function()
            if predict_probabilities:
                self._call_code = "model.predict_proba(X)"
                return predict_probabilities, "probability"
        if not has_scores:
            return self.adapter.get_predict_function(), "prediction"
        return self._select_decision_function(estimator.decision_function)

    def _select_decision_function(self, decision_function: PredictFunction) -> tuple[PredictFunction, OutputKind]:
        if self.declaring_adapter.has_pairwise_scores() and len(self.class_labels) > 2:
            raise ValueError("model scores pairs of classes. Set its decision_function_shape to 'ovr'.")
        self.uses_raw_scores = True
        return decision_function, "score"

    def _encode_label_predictions(self, predictions: RawPredictions, y: pd.DataFrame | None) -> RawPredictions:
        """One-hot encode ``predictions`` and all later ones if the model returns class labels."""
        if self.class_labels is None and (target_labels := infer_target_labels(predictions, y)):
            self.class_labels = target_labels
            self.output_kind = "probability"
            self.accepts_output_index = True
        if self.output_kind != "prediction":
            return predictions
        labels = self.class_labels
        if labels is None:
            labels = infer_class_labels(self.adapter, predictions, y)
        if labels is None:
            return predictions
        self.output_kind = "share"
        if self.is_multilabel and not np.ndim(labels[0]):  # The predictions are indicators already.
            return predictions
        predict_labels = self._predict
        self._predict = lambda X: encode_labels_one_hot(predict_labels(X), labels)
        self.class_labels = labels
        self.is_multilabel = False
        return encode_labels_one_hot(predictions, labels)

    def _infer_classes(self, predictions: FloatArray, y: pd.DataFrame | None) -> None:
        """Set ``output_kind``, ``class_labels`` and ``is_binary`` from ``predictions``, of shape (outputs, rows)."""
        output_count = len(predictions)
        is_bounded = is_in_unit_interval(predictions)
        has_sums = output_count > 1 and not self.is_multilabel and not np.isnan(predictions).any(axis=0).all()
        has_unit_sums = has_sums and sums_to_one(predictions)
        is_opaque = not self.declaring_adapter.declares_output_kind and self.class_labels is None
        y_labels = find_distinct_labels(y) if is_opaque else []
        has_output_per_label = len(y_labels) == output_count > 1

        if self.output_kind == "probability":
            if not is_bounded or self.declaring_adapter.has_unbounded_probabilities():
                self.output_kind = "score"
        elif is_opaque and self.output_kind == "prediction":
            if is_bounded and has_unit_sums and (output_count == 2 or y is None or y.shape[1] == 1):
                self.output_kind = "probability"
            elif has_output_per_label and set(self.declaring_adapter.get_objective().statistics) <= {SCORE}:
                self.output_kind = "score"

        is_classifier = self.output_kind != "prediction"
        if is_classifier and self.output_column_names is None and has_output_per_label:
            self.class_labels = y_labels
            self.accepts_output_index = isinstance(y_labels[0], str)
        is_complementary_pair = output_count == 2 and has_unit_sums
        labels = self.class_labels
        has_two_labels = labels is not None and len(labels) == 2 and np.ndim(labels[0]) == 0
        self.is_binary = is_classifier and bool(is_complementary_pair or (has_two_labels and output_count == 1))
        self.binary_total = float(is_complementary_pair or self.output_kind == "probability")
        is_probability = self.output_kind == "probability"
        is_score_pair = self.output_kind == "score" and is_complementary_pair
        if (is_probability or is_score_pair) and not _has_declared_outputs(self.declaring_adapter):
            self._probability_check = ProbabilityCheck(self._call_code, is_probability, has_unit_sums)

    def predict_sample_with(self, predict: PredictFunction) -> FloatArray:
        """Call another of the model's functions on the sample, and return an array of shape (outputs, rows)."""
        with suppress_feature_name_warnings():
            return convert_predictions_to_array(predict(_copy_table(self._sample)), self._sample.shape[0])

    def _switch_to_link_scale(self) -> FloatArray:
        """Make this object predict on the link scale, and return those predictions for the sample."""
        predictions = self.pre_link_predictions
        adapter = self.declaring_adapter
        if self.output_kind == "score":
            return predictions
        if self.output_kind == "share":
            _raise_unsupported_link("this model returns labels")
        if self.output_kind == "probability":
            link_name = adapter.get_probability_link_name()
        else:
            link_name = adapter.get_link_function_name()
        if link_name == "identity" and adapter.declares_output_kind:
            return predictions
        if link_name == "identity":
            _raise_unsupported_link("this model declares neither")
        # For two classes only the second is stored, and its log does not give that of the first by subtraction.
        if link_name not in _LINKS or (link_name == "log" and self.is_binary):
            _raise_unsupported_link(f"this model's link is {link_name!r}")
        self.output_kind, link_function, inverse_link = _LINKS[link_name]
        # The model's raw scores are preferred because they stay finite where a probability is 0 or 1.
        predict_scores = adapter.get_raw_score_function()
        if predict_scores and (scores := self._try_raw_scores(predict_scores, inverse_link)) is not None:
            return scores
        self._link_function = link_function
        return self._apply_link_function(predictions)

    def _try_raw_scores(self, predict_scores: PredictFunction, inverse_link: ElementwiseFunction) -> FloatArray | None:
        """Switch to ``predict_scores`` and return its values if ``inverse_link`` or softmax gives the predictions."""
        scores = self.predict_sample_with(predict_scores)
        predictions = self.pre_link_predictions
        if scores.shape != predictions.shape:
            return None
        inverse_links = {self.output_kind: inverse_link}
        if len(scores) > 1:
            inverse_links["softmax score"] = partial(softmax, axis=0)
        clipping_error = _MAX_CLIPPING_ERROR if self.output_kind == "log-odds" else 0.0
        for output_kind, candidate in inverse_links.items():
            with np.errstate(over="ignore"):
                is_match = np.allclose(candidate(scores), predictions, 1e-5, clipping_error, equal_nan=True)
            if is_match:
                self._predict = predict_scores
                self.output_kind = output_kind
                self.uses_raw_scores = True
                self._probability_check = None
                return scores
        return None

    def _apply_link_function(self, predictions: FloatArray) -> FloatArray:
        if self._link_function is None:
            return predictions
        with np.errstate(divide="ignore", invalid="ignore"):  # Infinite values are reported where they are used.
            return self._link_function(predictions)

    def get_output(self, name: object) -> ModelOutput:
        """Return the output with this ``name`` or ``native_name``. None selects the default output."""
        if name is None:
            return next(output for output in self.outputs if output.is_default)
        for attribute in ("name", "native_name"):
            for output in self.outputs:
                if isinstance(name, Hashable) and getattr(output, attribute) == name:
                    return output
        if self.accepts_output_index and is_integer(name):
            for index, output in enumerate(self.outputs):
                if index == name:
                    return output
        output_names = [output.name for output in self.outputs]
        raise ValueError(format_unknown_name_error("output", name, output_names, "The model has"))

    def raise_model_changed(self, message: str = _MODEL_CHANGED_MESSAGE) -> NoReturn:
        """Set ``has_changed`` and raise. The session retries, so a user sees ``message`` only if every retry fails."""
        self.has_changed = True
        raise ModelChangedError(message)

    def __call__(self, X: NativeTable) -> FloatArray:
        """Return the stored outputs for ``X``, of shape (outputs, rows)."""
        with suppress_feature_name_warnings():
            raw_predictions = self._predict(X)
        predictions = convert_predictions_to_array(raw_predictions, X.shape[0])
        if self._probability_check and len(predictions) == self.raw_output_count:
            self._probability_check.verify_predictions(predictions)
        predictions = self._apply_link_function(predictions[-1:] if self.is_binary else predictions)
        expected_count = len(self.validation_predictions)
        if len(predictions) != expected_count:
            self.raise_model_changed(
                f"The model returned {len(predictions)} outputs for each row, after {expected_count} before. "
                "It must return the same outputs for any table."
            )
        return predictions


def _has_declared_outputs(adapter: ModelAdapter) -> bool:
    """Return whether the estimator is a library's own class, whose outputs mean what the library says."""
    final_adapter = adapter.final_adapter
    package = type(final_adapter.estimator).__module__.partition(".")[0]
    return final_adapter.declares_output_kind and package in LIBRARY_NAMES


def _raise_unsupported_link(reason: str) -> NoReturn:
    raise ValueError(
        f"response='link' needs a classifier with probabilities, or a model with a logit or log link; {reason}. "
        "Use response='auto', or give response a function, such as np.log."
    )


def _copy_table(table: NativeTable) -> NativeTable:
    """Copy ``table``, because a model may modify its input."""
    if hasattr(table, "clone"):
        return table.clone()
    if hasattr(table, "copy"):
        return table.copy()
    return table  # A pyarrow table is immutable.
