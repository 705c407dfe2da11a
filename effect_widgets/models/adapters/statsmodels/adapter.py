"""statsmodels results. The estimator is the object that ``fit`` returns, and ``estimator.model`` its specification."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import RowDeclarations
from effect_widgets.models.adapters._base import ClassLabels, PredictFunction, StateReader
from effect_widgets.models.adapters._objectives import Objective, Statistic, build_quantile_objective
from effect_widgets.models.adapters._regression.formula_outcome import (
    FormulaOutcome,
    format_outcome_name,
)
from effect_widgets.models.adapters._regression.row_reader import RowDeclarationReader
from effect_widgets.models.adapters._regression.training_rows import TrainingRows, take_row_values
from effect_widgets.models.adapters.statsmodels import row_declarations, stored_data
from effect_widgets.models.adapters.statsmodels.links import get_model_link_name
from effect_widgets.models.adapters.statsmodels.predictions import build_predict_function
from effect_widgets.models.adapters.statsmodels.refusals import format_refusal_message
from effect_widgets.models.adapters.statsmodels.stored_data import has_base_class
from effect_widgets.models.adapters.statsmodels.stored_rows_adapter import StoredRowsAdapter
from effect_widgets.models.arrays import RawPredictions, snapshot_array
from effect_widgets.notes import Note, NoteKind

_LABEL_SUFFIX_PATTERN = r"""\[(?!['"])([^\[]*)\]$"""
"""The label in the name of a category's column, as in ``y[yes]``. A quoted one selects a column of a table."""
_LINEAR_PREDICTOR_CLASSES = (
    "RegressionModel",
    "GLM",
    "BinaryModel",
    "CountModel",
    "BetaModel",
    "MixedLM",
    "RLM",
    "IV2SLS",
    "LinearIVGMM",
    "TLinearModel",
    "_BayesMixedGLM",
)
_MULTIPART_CLASSES = ("GLMGam", "MultinomialModel", "GenericZeroInflated", "TruncatedLFGeneric", "HurdleCountModel")
"""The subclasses of ``_LINEAR_PREDICTOR_CLASSES`` whose mean is not a function of one linear predictor."""


def get_design_coefficients(results: Estimator) -> FloatArray:
    """Return one coefficient for each design column, without the parameters that follow them, such as ``alpha``."""
    return np.array(results.params, dtype=float).ravel()[: results.model.exog.shape[1]]


def _convert_integer_labels(labels: list[Hashable]) -> ClassLabels:
    """Convert ``labels`` to integers if they are floats without a fraction, as a formula makes of integers."""
    integers = [int(label) for label in labels if isinstance(label, float) and label.is_integer()]
    if len(integers) == len(labels):
        return integers
    return labels


def _append_complement(probabilities: RawPredictions) -> FloatArray:
    return np.column_stack([probabilities, 1 - probabilities])


class StatsmodelsAdapter(StoredRowsAdapter):
    """The results object that a statsmodels ``fit`` returns."""

    priority = 40

    # Predicting

    def get_refusal_message(self) -> str | None:
        return format_refusal_message(self.estimator)

    def get_predict_function(self) -> PredictFunction:
        """Return the function for the mean at one unit of exposure, or for the probability of each class."""
        predict = build_predict_function(self.estimator, self._find_inflation_columns())
        if not self._predicts_first_class():
            return predict
        return lambda X: _append_complement(predict(X))

    def _predicts_first_class(self) -> bool:
        """Return whether ``predict`` gives only the first of two categories, as a binomial fit of strings does."""
        return len(self.get_class_labels() or ()) == 2 and hasattr(self._model, "family")

    def predicts_rows_independently(self) -> bool:
        if not type(self._model).__module__.startswith("statsmodels."):
            return False
        return not self.get_formula() or stored_data.find_elementwise_formula_columns(self._model) is not None

    def get_probability_function(self) -> PredictFunction:
        return self.get_predict_function()

    def _find_constant_column(self) -> int | None:
        """Return the index of the column of ones from ``add_constant``, if there is one."""
        return stored_data.find_constant_column(self._model)

    def _find_inflation_columns(self) -> list[int] | None:
        """Return the index of each ``exog_infl`` column in ``exog`` plus a final column of ones, if zero-inflated."""
        model = self._model
        if getattr(model, "_no_exog_infl", True):
            return None
        candidates = np.column_stack([model.exog, np.ones(len(model.exog))])
        matches = [np.all(candidates == column[:, None], axis=0) for column in np.asarray(model.exog_infl).T]
        if not all(map(np.any, matches)):
            raise ValueError(
                "The fit's exog_infl has columns of its own. Pass a function that gives it both parts, such as "
                "lambda X: fit.predict(X[count_columns], exog_infl=X[inflation_columns])."
            )
        return [int(is_match.argmax()) for is_match in matches]

    # Outputs

    def get_class_labels(self) -> ClassLabels | None:
        model = self._model
        if hasattr(model, "_ynames_map"):
            labels = [re.sub(r"^.*\[(.*)\]$", r"\1", str(name)) for name in model._ynames_map.values()]
            outcome = np.asarray(model.data.orig_endog)
            has_numeric_outcome = outcome.dtype.kind in "iuf" and outcome.size == len(outcome)
            if has_numeric_outcome or all(label.isdecimal() for label in labels):
                return _convert_integer_labels([float(label) for label in labels])
            return labels
        if has_base_class(model, "OrderedModel"):
            return _convert_integer_labels(list(model.labels))
        return self._parse_binary_labels()

    def _parse_binary_labels(self) -> list[str | bool] | None:
        """Parse the labels of a categorical outcome, which a formula expands to two columns named ``y[label]``."""
        names = getattr(self._model, "endog_names", None)
        if not isinstance(names, list) or len(names) != 2:
            return None
        labels: list[str | bool] = []
        for name in names:
            match = re.search(_LABEL_SUFFIX_PATTERN, name)
            if match is None:
                return None
            labels.append({"False": False, "True": True}.get(match[1], match[1]))
        return labels

    def has_binary_outcome(self) -> bool:
        return has_base_class(getattr(self._model, "family", self._model), "Binomial", "Logit", "Probit")

    def get_outcome_name(self) -> str:
        names = getattr(self._model, "endog_names", None) or "prediction"  # remove_data() may remove the names.
        if isinstance(names, str):
            return format_outcome_name(names)
        if isinstance(names, list):  # The columns of a categorical outcome are named y[label].
            return format_outcome_name(re.sub(_LABEL_SUFFIX_PATTERN, "", str(names[0])))
        return str(names)

    def _has_trials(self) -> bool:
        model = self._model
        if not has_base_class(getattr(model, "family", None), "Binomial") or not stored_data.has_training_data(model):
            return False
        return np.shape(model.data.orig_endog)[1:] == (2,) and self.get_class_labels() is None

    def _has_several_outcomes(self) -> bool:
        return has_base_class(self._model, "MultivariateLS")

    def _get_truncation(self) -> int | None:
        """Return the count up to which a truncated model drops rows, or None for another model."""
        if has_base_class(self._model, "TruncatedLFGeneric") and self._model.truncation >= 0:
            return self._model.truncation
        return None

    def has_composite_outcome(self) -> bool:
        return self._get_truncation() is not None or super().has_composite_outcome()

    def compute_composite_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.Series:
        outcome = y.iloc[:, 0]
        if super().has_composite_outcome():
            outcome = super().compute_composite_outcome(table_adapter, y)
        truncation = self._get_truncation()
        if truncation is None:
            return outcome
        return outcome.where(outcome > truncation)

    def _get_outcome_column_names(self) -> list[Hashable]:
        return list(getattr(self._model.data.orig_endog, "columns", []))

    def _read_outcome(self) -> FormulaOutcome | None:
        return stored_data.read_outcome(self._model, self.get_class_labels())

    def build_prediction_note(self) -> Note | None:
        if has_base_class(self._model, "MixedLM", "_BayesMixedGLM"):
            return Note(NoteKind.FIXED_EFFECTS_ONLY)
        if self.has_omitted_offset():
            return Note(NoteKind.OFFSET_OMITTED)
        return None

    # Input columns

    def get_column_names(self) -> list[str] | None:
        return stored_data.get_input_column_names(self._model)

    def get_implicit_column_names(self) -> list[str]:
        constant_index = self._find_constant_column()
        if constant_index is None:
            return []
        return (self.get_column_names() or [])[constant_index : constant_index + 1]

    def get_formula(self) -> str:
        """Return the formula. That of a GAM also lists the smoothed columns."""
        formula = stored_data.get_model_formula(self._model)
        if not formula:
            return ""
        return " + ".join([formula, *stored_data.get_smooth_column_names(self._model)])

    # Declared settings

    def get_link_function_name(self) -> str:
        return get_model_link_name(self._model)

    def get_probability_link_name(self) -> str:
        return self.get_link_function_name()

    def get_objective(self) -> Objective:
        if has_base_class(self._model, "QuantReg"):
            return build_quantile_objective(f"q={self.estimator.q:g}", [self.estimator.q])
        if has_base_class(self._model, "RLM") and not has_base_class(self._model.M, "LeastSquares"):
            return Objective(bias_settings=(f"M={type(self._model.M).__name__}()",))
        if self._get_truncation() is not None:
            return Objective((Statistic("mean", f"{{}}, given that it exceeds {self._get_truncation()}"),))
        return Objective()

    def has_exposure(self) -> bool:
        return self._compute_log_exposure() is not None

    def _compute_log_exposure(self) -> FloatArray | None:
        """Return the sum of log exposure and offset for each training row. It is None without a log link."""
        terms = [getattr(self._model, name, 0) for name in ("exposure", "offset")]
        nonzero_terms = [term for term in terms if np.any(term)]
        if not nonzero_terms or self.get_link_function_name() != "log":
            return None
        return np.atleast_1d(sum(nonzero_terms))

    def has_omitted_offset(self) -> bool:
        return bool(np.any(getattr(self._model, "offset", 0))) and self.get_link_function_name() != "log"

    def predict_with_offset(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> FloatArray:
        row_indices = self.find_training_row_indices(table_adapter, y)
        if row_indices is None:
            raise ValueError(
                "The fit has an offset, which is known only for its training rows, so the residuals of these rows "
                "cannot be computed. Put the offset in a column of X, and pass a function that uses it, as in "
                "lambda X: fit.predict(X, offset=X['offset'])."
            )
        fitted_values = np.asarray(self.estimator.predict())
        if self._predicts_first_class():
            fitted_values = _append_complement(fitted_values)
        columns = fitted_values.reshape(len(fitted_values), -1).T
        return np.array([take_row_values(column, row_indices, np.nan) for column in columns])

    def get_weight_name(self) -> str:
        return row_declarations.format_weight_names(self._model)

    def get_training_group_labels(self) -> np.ndarray | None:
        """Return the cluster of each fitted row, if the model or its covariance matrix has clusters."""
        return row_declarations.get_group_labels(self.estimator)

    def find_row_declarations(self, table_adapter: TableAdapter, y: pd.DataFrame | None = None) -> RowDeclarations:
        if not stored_data.has_training_data(self._model):
            return RowDeclarations()
        log_exposure = self._compute_log_exposure()
        fit_weights = row_declarations.list_fit_weights(self._model)
        group_labels = self.get_training_group_labels()
        times = row_declarations.get_row_times(self.estimator)
        if log_exposure is None and not fit_weights and group_labels is None and times is None:
            return RowDeclarations()
        reader = RowDeclarationReader(self._read_training_rows(table_adapter), table_adapter, y)
        declarations = reader.read_weight_declarations(fit_weights, self._compute_trials(table_adapter, y))
        if log_exposure is not None:
            exposure = np.exp(np.broadcast_to(log_exposure, len(self._model.exog)))
            declarations = replace(declarations, exposure=reader.read_weights(exposure))
        return reader.add_dependence(declarations, group_labels, times)

    def _compute_trials(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> FloatArray | None:
        """Return the number of trials of each row, if the table and ``y`` have the successes and the failures."""
        if not self._has_trials():
            return None
        matrix = self._evaluate_outcome(table_adapter, y)
        if matrix is None:
            return None
        return matrix.sum(axis=1)

    def _read_training_rows(self, table_adapter: TableAdapter) -> TrainingRows:
        outcome = self._get_outcome()
        if outcome is None or len(outcome.matrix) != len(self._model.exog):
            return TrainingRows(pd.DataFrame(), [], np.arange(0))
        return TrainingRows(
            stored_data.build_training_frame(self._model, table_adapter),
            outcome.list_forms(),
            np.array(getattr(self._model.data, "missing_row_idx", []), dtype=int),
        )

    def has_linear_predictor(self) -> bool:
        """Return whether the prediction is the inverse link of the design matrix times ``get_design_coefficients``."""
        model = self._model
        if not type(model).__module__.startswith("statsmodels.") or not stored_data.has_training_data(model):
            return False
        return has_base_class(model, *_LINEAR_PREDICTOR_CLASSES) and not has_base_class(model, *_MULTIPART_CLASSES)

    def is_linear(self) -> bool:
        return self.has_linear_predictor() and not self.get_formula()

    def get_linear_parameters(self, column_count: int) -> tuple[FloatArray, FloatArray]:
        coefficients = get_design_coefficients(self.estimator)
        constant_index = self._find_constant_column()
        if constant_index is None or column_count == len(coefficients):
            return coefficients[None], np.zeros((1, 1))
        return np.delete(coefficients, constant_index)[None], coefficients[constant_index].reshape(1, 1)

    # State

    def validate_fitted(self) -> None:
        if hasattr(self.estimator, "fit") or hasattr(self.estimator, "fit_map"):
            class_name = type(self.estimator).__name__
            raise ValueError(f"model is a statsmodels {class_name} that is not fitted. Pass the result of model.fit().")
        super().validate_fitted()

    def get_root_state_reader(self) -> StateReader:
        return lambda: snapshot_array(np.asarray(self.estimator.params))
