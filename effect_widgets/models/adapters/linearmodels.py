"""linearmodels' panel and instrumental-variable results.

Their ``predict`` parses the formula again for each table, so its dummies and centering depend on the batch. The design
matrix is therefore built from the names of the parameters.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import RowDeclarations
from effect_widgets.models.adapters._base import PredictFunction, StateReader
from effect_widgets.models.adapters._regression.expression_outcome import (
    ExpressionOutcomeAdapter,
    OutcomeExpression,
    parse_outcome_expression,
)
from effect_widgets.models.adapters._regression.expressions import (
    FORMULAIC_FUNCTION_NAMES,
    evaluate_expression,
    find_elementwise_variables,
)
from effect_widgets.models.adapters._regression.row_reader import RowDeclarationReader, select_coarsest_clustering
from effect_widgets.models.adapters._regression.training_rows import TrainingRows, encode_row_groups
from effect_widgets.models.arrays import snapshot_array
from effect_widgets.notes import Note, NoteKind

_CATEGORY_PATTERN = r"(?:C\(`?([^,`]+)`?(?:, (?:contr\.treatment|Treatment).*)?\)|([^()]+))\[(?:T\.)?(.*)\]"
_FACTOR_PATTERN = r"(?:\[[^\]]*\]|[^:\[])+"
_ENTITY_CLASSES = ("RandomEffects", "BetweenOLS", "FirstDifferenceOLS")
"""The models that assume an effect for each entity without an ``entity_effects`` option."""
_SYSTEM_HINT = (
    "Pass a function for one of fit.equation_labels, such as lambda X: X.assign(Intercept=1, const=1)"
    "[fit.equations[{label!r}].params.index] @ fit.equations[{label!r}].params."
)


class _Factor(NamedTuple):
    """A column of X, the indicator of one of its categories, or an expression of columns."""

    column_names: list[str]
    category: str | None = None
    expression: str | None = None

    def compute_values(self, frame: pd.DataFrame) -> FloatArray:
        if self.expression is not None:
            return evaluate_expression(self.expression, frame)
        column = frame[self.column_names[0]]
        if self.category is None:
            return column.to_numpy(float, na_value=np.nan)
        codes, categories = pd.factorize(column)
        # The last entry is for the code of a missing value.
        return np.array([*(_is_category(value, self.category) for value in categories), np.nan])[codes]


def _is_category(value: object, name: str) -> bool:
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return bool(value == pd.to_numeric(name, errors="coerce"))
    return str(value) == name


def _parse_factor(text: str, formula: str) -> _Factor | None:
    """Parse a part of a parameter's name, or return None if it cannot be evaluated without the training data."""
    if text.isidentifier() or f"`{text}`" in formula:
        return _Factor([text])
    if match := re.fullmatch(_CATEGORY_PATTERN, text):
        name = match[1] or match[2]
        if name.isidentifier() or f"`{name}`" in formula:
            return _Factor([name], category=match[3])
    names = find_elementwise_variables(text, FORMULAIC_FUNCTION_NAMES)
    if names is None:
        return None
    return _Factor(names, expression=text)


def _get_frame(data: Estimator) -> pd.DataFrame:
    """Return the DataFrame in a ``PanelData`` or an ``IVData``."""
    if hasattr(data, "dataframe"):
        return data.dataframe
    return data.pandas


class LinearmodelsAdapter(ExpressionOutcomeAdapter):
    """The results object that a linearmodels ``fit`` returns."""

    is_library_model = True
    priority = 41
    declares_output_kind = True

    @property
    def _model(self) -> Estimator:
        return self.estimator.model

    @property
    def _formula(self) -> str:
        return getattr(self._model, "formula", None) or ""

    def get_class_name(self) -> str:
        return type(getattr(self.estimator, "model", self.estimator)).__name__

    def _list_regressor_data(self) -> list[Estimator]:
        return [getattr(self._model, name) for name in ("exog", "endog") if hasattr(self._model, name)]

    def _parse_terms(self) -> dict[str, list[_Factor] | None]:
        """Return the factors of each parameter. The constant has none, and one that cannot be evaluated has None."""
        return {name: self._parse_term(str(name)) for name in self.estimator.params.index}

    def _parse_term(self, name: str) -> list[_Factor] | None:
        if self._formula:
            if name == "Intercept":
                return []
            factors = [_parse_factor(text, self._formula) for text in re.findall(_FACTOR_PATTERN, name)]
            if None in factors:
                return None
            return [factor for factor in factors if factor is not None]
        for data in self._list_regressor_data():
            frame = _get_frame(data)
            original_names = getattr(getattr(data, "original", getattr(data, "_original", None)), "columns", ())
            for column_name in original_names:
                if column_name not in frame and name in frame and name.startswith(f"{column_name}."):
                    return [_Factor([column_name], category=name.removeprefix(f"{column_name}."))]
            if name in frame and frame[name].iloc[0] == 1 and (frame[name] == 1).all():
                return []
        return [_Factor([name])]

    # Predicting

    def get_refusal_message(self) -> str | None:
        if hasattr(self.estimator, "fit"):
            return f"model is a {type(self.estimator).__name__} that is not fitted. Pass the result of model.fit()."
        prefix = f"model is a fit of {self.get_class_name()},"
        if hasattr(self.estimator, "equation_labels"):
            hint = _SYSTEM_HINT.format(label=self.estimator.equation_labels[0])
            return f"{prefix} whose equations each have their own regressors. {hint}"
        if not hasattr(getattr(self.estimator, "model", None), "dependent"):
            return (
                f"{prefix} which does not predict an outcome from a row. Pass a function that computes one number "
                "for each row from the fit's parameters."
            )
        unknown_names = [name for name, factors in self._parse_terms().items() if factors is None]
        if not unknown_names:
            return None
        design = "fit.model.exog.dataframe"
        if hasattr(self._model, "endog"):
            design = "fit.model.exog.pandas.join(fit.model.endog.pandas)"
        return (
            f"{prefix} which does not store how it computed the term {unknown_names[0]}. Pass {design} as X, and the "
            "function lambda X: X[fit.params.index] @ fit.params."
        )

    def can_predict(self) -> bool:
        return True

    def predicts_rows_independently(self) -> bool:
        return True

    def get_predict_function(self) -> PredictFunction:
        """Return the function for the regressors times the parameters, without any absorbed or random effects."""
        terms = list(self._parse_terms().values())
        column_names = self._list_column_names()
        has_names = self.get_column_names() is not None

        def predict(X: NativeTable) -> FloatArray:
            if has_names and hasattr(X, "columns"):
                frame = pd.DataFrame({name: np.asarray(X[name]) for name in column_names})
            else:
                frame = self._convert_to_frame(np.asarray(X), column_names)
            predictions = np.zeros(len(frame))
            for factors, coefficient in zip(terms, self.estimator.params, strict=True):
                predictions += coefficient * np.prod([factor.compute_values(frame) for factor in factors or ()], axis=0)
            return predictions

        return predict

    def _convert_to_frame(self, values: np.ndarray, column_names: list[str]) -> pd.DataFrame:
        """Name the columns of an array, which may include the constant."""
        if values.shape[1] == len(column_names):
            return pd.DataFrame(values, columns=column_names)
        if not self._formula and values.shape[1] == len(self.estimator.params):
            return pd.DataFrame(values, columns=self.estimator.params.index)
        raise ValueError(f"X has {values.shape[1]} columns, but the model takes {column_names}, in that order.")

    # Outputs

    def _read_outcome_expression(self) -> OutcomeExpression:
        outcome = _get_frame(self._model.dependent).iloc[:, 0]
        text = str(outcome.name)
        if not self._formula or f"`{text}`" in self._formula:
            return OutcomeExpression(f"`{text}`", [text], None)
        return parse_outcome_expression(text, outcome.to_numpy(float))

    def build_prediction_note(self) -> Note | None:
        class_name = self.get_class_name()
        if class_name == "RandomEffects":
            return Note(NoteKind.FIXED_EFFECTS_ONLY)
        if class_name == "AbsorbingLS":
            return Note.create(NoteKind.ABSORBED_EFFECTS_OMITTED, effects="absorbed effects")
        if class_name == "FirstDifferenceOLS":
            return Note.create(NoteKind.ABSORBED_EFFECTS_OMITTED, effects="entity effects")
        kinds = [kind for kind in ("entity", "time", "other") if getattr(self._model, f"{kind}_effects", False)]
        if not kinds:
            return None
        return Note.create(NoteKind.ABSORBED_EFFECTS_OMITTED, effects=f"{' and '.join(kinds)} effects")

    # Input columns

    def _list_factors(self) -> list[_Factor]:
        return [factor for factors in self._parse_terms().values() for factor in factors or ()]

    def _list_column_names(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self._list_factors() for name in factor.column_names))

    def get_column_names(self) -> list[str] | None:
        names = self._list_column_names()
        if not self._formula and all(re.fullmatch(r"(?i:exog|endog)(\.\d+)?", name) for name in names):
            return None  # linearmodels generates these names for arrays.
        return names

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        names = {factor.column_names[0] for factor in self._list_factors() if factor.category is not None}
        return [index for index, name in enumerate(self._list_column_names()) if name in names]

    # Declared settings

    def find_row_declarations(self, table_adapter: TableAdapter, y: pd.DataFrame | None = None) -> RowDeclarations:
        """Return the clusters or the time order. The fit's ``weights`` are precisions, which averages do not use."""
        outcome = _get_frame(self._model.dependent).iloc[:, 0]
        group_labels = self._get_group_labels(outcome.index)
        times = self._get_row_times(outcome.index)
        if group_labels is None and times is None:
            return RowDeclarations()
        frame = pd.concat(map(_get_frame, self._list_regressor_data()), axis=1)
        reader = RowDeclarationReader(TrainingRows(frame, [outcome], np.arange(0)), table_adapter, y)
        declarations = reader.add_dependence(RowDeclarations(), group_labels, times)
        if declarations.group_codes is not None or not self._are_groups_entities(group_labels, outcome.index):
            return declarations
        if list(table_adapter.index_labels.names) != list(outcome.index.names):
            return declarations
        # Other rows of a panel name their entities too.
        return RowDeclarations(group_codes=encode_row_groups(table_adapter.index_labels.get_level_values(0)))

    def _are_groups_entities(self, group_labels: np.ndarray | None, index: pd.Index) -> bool:
        if group_labels is None or not hasattr(self._model.dependent, "entities"):
            return False
        return np.array_equal(pd.factorize(group_labels)[0], pd.factorize(index.codes[0])[0])

    def _get_panel_covariance(self) -> Estimator:
        """Return the covariance estimator of a panel fit, which alone records the clusters. None for an IV fit."""
        return getattr(getattr(self.estimator, "_deferred_cov", None), "__self__", None)

    def _get_group_labels(self, index: pd.Index) -> np.ndarray | None:
        clusters = getattr(self.estimator, "cov_config", {}).get("clusters")
        if clusters is None:
            clusters = getattr(self._get_panel_covariance(), "_clusters", None)
        if clusters is not None and len(clusters) == len(index):
            return select_coarsest_clustering(np.reshape(clusters, (len(index), -1)))
        has_entity_effects = getattr(self._model, "entity_effects", False) or self.get_class_name() in _ENTITY_CLASSES
        if has_entity_effects and self._get_row_times(index) is None:
            return np.asarray(index.codes[0])
        return None

    def _get_row_times(self, index: pd.Index) -> np.ndarray | None:
        if getattr(self.estimator, "cov_type", None) == "kernel":
            return np.arange(len(index))
        if type(self._get_panel_covariance()).__name__ in ("DriscollKraay", "FamaMacBethCovariance"):
            return np.asarray(index.get_level_values(1))
        return None

    # State

    def get_root_state_reader(self) -> StateReader:
        return lambda: snapshot_array(np.asarray(self.estimator.params))


ADAPTER_CLASS = LinearmodelsAdapter
