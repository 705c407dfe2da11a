"""The specification and the training data that a statsmodels model stores."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator
from effect_widgets.data.tables.adapters import TableAdapter, is_polars_object
from effect_widgets.models.adapters._regression.expressions import STATEFUL_FUNCTION_NAMES, find_elementwise_variables
from effect_widgets.models.adapters._regression.formula_outcome import (
    FormulaOutcome,
    find_variable_names,
    get_left_side,
    is_plain_column,
    parse_left_side,
    remove_table_prefixes,
)

_MODIFICATION_SAMPLE_SIZE = 2_000


def has_base_class(instance: object, *class_names: str) -> bool:
    """Return whether ``instance`` is of a statsmodels class that has one of ``class_names``, or of a subclass."""
    return any(
        base.__name__ in class_names and base.__module__.startswith("statsmodels.") for base in type(instance).__mro__
    )


def get_model_formula(model: Estimator) -> str:
    """Return the formula that ``model`` was built from, or "". For a GAM, it lacks the smooth terms."""
    if has_base_class(model, "GLMGam", "_BayesMixedGLM"):
        return str(getattr(model.data, "formula", None) or "")
    return str(getattr(model, "formula", None) or "")


def get_outcome_expression(model: Estimator) -> str:
    """Return the left side of the formula in terms of the columns of its data, or "" if there is none."""
    expression = get_left_side(get_model_formula(model))
    if not expression:
        return ""
    return remove_table_prefixes(expression, list(getattr(getattr(model.data, "frame", None), "columns", ())))


def get_design_specification(model: Estimator) -> Estimator:
    """Return patsy's or formulaic's description of the right side of the formula, or None."""
    for name in ("model_spec_linear", "design_info_linear"):
        if hasattr(model, name):
            return getattr(model, name)
    return getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)


def has_training_data(model: Estimator) -> bool:
    """Return False after ``remove_data``."""
    return getattr(model, "exog", None) is not None and model.data.orig_endog is not None


def get_formula_frame(model: Estimator) -> pd.DataFrame | None:
    """Return the rows of the formula's data that were fitted, or None if they are not stored or were modified."""
    frame = _select_fitted_rows(model)
    if frame is None:
        return None
    # The model holds a reference to the user's table, which may have been sorted or overwritten since.
    rows = slice(None, None, max(len(frame) // _MODIFICATION_SAMPLE_SIZE, 1))
    for stored in (model.data.orig_endog, model.data.orig_exog):
        names = [name for name in getattr(stored, "columns", ()) if name in frame.columns]
        try:
            values = frame.iloc[rows][names].to_numpy(float)
        except (TypeError, ValueError):
            return None
        if names and not np.array_equal(values, stored.iloc[rows][names].to_numpy(float), equal_nan=True):
            return None
    return frame


def _select_fitted_rows(model: Estimator) -> pd.DataFrame | None:
    data = model.data
    frame = getattr(data, "frame", None)
    if frame is None or not has_training_data(model):
        return None
    if is_polars_object(frame):
        frame = {column.name: column.to_numpy() for column in frame.get_columns()}
    try:
        frame = pd.DataFrame(frame, copy=False)
    except ValueError:  # A dict may hold values that are not columns.
        return None
    if not frame.columns.is_unique:
        frame = frame.loc[:, ~frame.columns.duplicated()]
    labels = getattr(data.orig_endog, "index", None)
    if labels is None or frame.index.equals(labels):
        return frame
    if frame.index.is_unique and labels.isin(frame.index).all():
        return frame.loc[labels]
    dropped_indices = getattr(data, "missing_row_idx", [])
    if len(frame) == len(labels) + len(dropped_indices):
        return frame.iloc[np.delete(np.arange(len(frame)), dropped_indices)]
    return None


def read_outcome(model: Estimator, class_labels: list[Hashable] | None) -> FormulaOutcome | None:
    """Read the outcome as it was given or as the formula built it, or return None if it is not stored."""
    if not has_training_data(model):
        return None
    matrix = np.asarray(model.data.orig_endog).reshape(len(model.data.orig_endog), -1)
    expression = get_outcome_expression(model)
    frame = get_formula_frame(model)
    if frame is None:
        return FormulaOutcome(pd.DataFrame(), matrix, None, class_labels)
    variables = frame[find_variable_names(expression, frame.columns)]
    specification = None
    if not is_plain_column(expression):
        # That of the fit can call the user's functions, but is lost with any dropped row.
        stored = getattr(model.data.orig_endog, "__dict__", {})
        if expression != get_left_side(get_model_formula(model)):
            stored = {}
        uses_patsy = not hasattr(get_design_specification(model), "get_model_matrix")
        specification = stored.get("design_info") or parse_left_side(expression, variables, uses_patsy)
    return FormulaOutcome(variables, matrix, specification, class_labels)


def get_linear_design(model: Estimator) -> Estimator:
    """Return the design matrix, which for a GAM lacks the smooth terms, or None if there is none."""
    return getattr(model, "exog_linear", model.exog)


def find_constant_column(model: Estimator) -> int | None:
    """Return the index of the column of ones from ``add_constant``, if there is one."""
    exog = get_linear_design(model)
    if get_model_formula(model) or exog is None:  # remove_data() sets exog to None.
        return None
    candidates = np.flatnonzero(exog[0] == 1)
    return next((int(index) for index in candidates if np.all(exog[:, index] == 1)), None)


def get_linear_column_names(model: Estimator) -> list[Hashable] | None:
    """Return the names of the columns of ``get_linear_design``, or None if it was an array."""
    # exog_names would include parameters that are not columns, such as alpha.
    exog = getattr(model, "data_linear", model.data).orig_exog
    if hasattr(exog, "columns"):
        return list(exog.columns)
    if isinstance(exog, pd.Series) and exog.name is not None:
        return [exog.name]
    if exog is None and has_base_class(model, "GLMGam"):
        return []
    return None


def get_input_column_names(model: Estimator) -> list[Any] | None:
    """Return the names of the columns that a model without a formula takes, or None if they have none."""
    names = get_linear_column_names(model)
    smooth_names = get_smooth_column_names(model)
    if get_model_formula(model) or names is None:
        return None
    if smooth_names and smooth_names == [f"x{index}" for index in range(len(smooth_names))]:
        return None  # A smoother of an array generates those names.
    return list(dict.fromkeys([*names, *smooth_names]))


def build_training_frame(model: Estimator, table_adapter: TableAdapter) -> pd.DataFrame:
    """Return the fitted rows. If they or the table lack column names, they get the table's names in order."""
    labels = model.data.row_labels
    if get_model_formula(model):
        frame = get_formula_frame(model)
        if frame is None:
            return pd.DataFrame(model.data.orig_exog, index=labels)
        return frame
    exog = getattr(model, "data_linear", model.data).orig_exog
    frame = pd.DataFrame(exog, copy=False)
    constant_index = find_constant_column(model)
    if constant_index is not None and frame.shape[1] != len(table_adapter.column_names):
        frame = frame.drop(columns=frame.columns[constant_index])
    if has_base_class(model, "GLMGam"):
        frame = frame.assign(**dict(zip(get_smooth_column_names(model), model.smoother.x.T, strict=True)))
    is_positional = not hasattr(exog, "index") or not table_adapter.has_column_names
    if is_positional and frame.shape[1] == len(table_adapter.column_names):
        return frame.set_axis(table_adapter.column_names, axis=1)
    return frame


def get_smooth_column_names(model: Estimator) -> list[str]:
    """Return the names of the columns in a GAM's smooth terms, or [] for another model."""
    if not has_base_class(model, "GLMGam"):
        return []
    return find_smoothed_formula_columns(model) or list(model.smoother.variable_names)


def find_smoothed_formula_columns(model: Estimator) -> list[str] | None:
    """Return the columns of the formula's data that a GAM smooths, or None if it smooths other values."""
    frame = get_formula_frame(model)
    if frame is None:
        return None
    names = []
    for smoother_name, values in zip(model.smoother.variable_names, model.smoother.x.T, strict=True):
        candidates = (name for name in (smoother_name, *frame.columns) if name in frame.columns)
        name = next((name for name in candidates if np.array_equal(frame[name], values)), None)
        if name is None:
            return None
        names.append(name)
    return names


def find_elementwise_formula_columns(model: Estimator) -> set[str] | None:
    """Return the columns that the formula reads, or None unless each factor is known to be computed from one row."""
    factors = getattr(get_design_specification(model), "factor_infos", None)
    column_names = getattr(getattr(model.data, "frame", None), "columns", None)
    if factors is None or column_names is None:  # formulaic has no factor_infos.
        return None
    formula_columns: set[str] = set()
    for factor in factors:
        names = find_elementwise_variables(factor.name(), STATEFUL_FUNCTION_NAMES)
        if names is None:
            return None
        formula_columns.update(names)
    return formula_columns if formula_columns <= set(column_names) else None
