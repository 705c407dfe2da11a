"""The functions from a table to the predictions of a statsmodels fit, whose ``predict`` methods take various inputs."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, NativeTable
from effect_widgets.data.tables.adapters import create_table_adapter
from effect_widgets.models.adapters._base import PredictFunction
from effect_widgets.models.adapters._regression.formula_outcome import create_matrix_builder
from effect_widgets.models.adapters.statsmodels import stored_data
from effect_widgets.models.adapters.statsmodels.stored_data import has_base_class
from effect_widgets.models.arrays import RawPredictions


def build_predict_function(results: Estimator, inflation_indices: list[int] | None) -> PredictFunction:
    """Return the function for ``results``. ``inflation_indices`` select ``exog_infl`` from the design and ones."""
    model = results.model
    build_design = _create_design_builder(model)
    if has_base_class(model, "GLMGam"):
        return _build_additive_predict_function(results, build_design)
    predict = results.predict
    if has_base_class(model, "CountModel") and any(np.any(getattr(model, name, 0)) for name in ("exposure", "offset")):
        # GeneralizedPoisson would apply those of the training rows to any table.
        predict = partial(predict, exposure=1.0, offset=0.0)
    if inflation_indices is not None:

        def predict_inflated(X: NativeTable) -> RawPredictions:
            design = np.asarray(build_design(X))
            inflation_design = np.column_stack([design, np.ones(len(design))])[:, inflation_indices]
            return predict(design, exog_infl=inflation_design, transform=False)

        return predict_inflated
    if getattr(model, "formula", None):  # Its predict applies the formula.
        if column_names := stored_data.find_elementwise_formula_columns(model):
            return partial(_predict_from_arrays, predict, stored_data.get_design_specification(model), column_names)
        return predict
    return lambda X: predict(build_design(X))


def _predict_from_arrays(
    predict: Callable[..., RawPredictions], design: Estimator, column_names: set[str], X: NativeTable
) -> RawPredictions:
    """Give patsy the numeric columns as arrays, since it spends a millisecond on wrapping each Series.

    ``design`` must apply only numpy's elementwise functions to its ``column_names``.
    """
    import patsy

    if isinstance(X, pd.DataFrame) and column_names.issubset(X.columns):
        columns = {name: _unwrap_numbers(X[name]) for name in column_names}
        with suppress(patsy.PatsyError):  # The fit's own predict handles missing values, and words the errors.
            matrix = patsy.build_design_matrices([design], columns, NA_action="raise")[0]
            return predict(np.asarray(matrix), transform=False)
    return predict(X)


def _unwrap_numbers(column: pd.Series) -> pd.Series | np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    return column


def _create_design_builder(model: Estimator) -> PredictFunction:
    """Return the function from a table to the design matrix, without a GAM's smooth terms."""
    if stored_data.get_model_formula(model):
        return create_matrix_builder(stored_data.get_design_specification(model))
    constant_index = stored_data.find_constant_column(model)
    exog = stored_data.get_linear_design(model)

    def build_design(X: NativeTable) -> FloatArray:
        design = np.asarray(X, dtype=float)
        if constant_index is not None and design.shape[1] < exog.shape[1]:
            return np.insert(design, constant_index, 1, axis=1)
        return design

    return build_design


def _build_additive_predict_function(results: Estimator, build_design: PredictFunction) -> PredictFunction:
    """Return the function for a GAM. Columns without names are in order: the linear ones, then the smoothed ones."""
    model = results.model
    smooth_names = stored_data.get_smooth_column_names(model)
    has_formula = bool(stored_data.get_model_formula(model))
    has_names = has_formula or stored_data.get_input_column_names(model) is not None
    linear_names = stored_data.get_linear_column_names(model) or []

    def predict(X: NativeTable) -> RawPredictions:
        if has_names and hasattr(X, "columns"):
            smooth_values = np.asarray(X[smooth_names], dtype=float)
            if not has_formula:
                X = _select_present_columns(X, linear_names)
        else:
            X, smooth_values = np.hsplit(np.asarray(X, dtype=float), [-len(smooth_names)])
        design = np.column_stack([build_design(X), _compute_spline_basis(model.smoother, smooth_values)])
        return results.predict(design, transform=False)

    return predict


def _select_present_columns(X: NativeTable, names: list[Hashable]) -> FloatArray:
    present_names = create_table_adapter(X).column_names
    columns = [np.asarray(X[name], dtype=float) for name in names if name in present_names]
    return np.reshape(columns, (len(columns), len(X))).T


def _compute_spline_basis(smoother: Estimator, values: FloatArray) -> FloatArray:
    """Return the basis for ``values``, with NaN for a row that is missing or beyond the knots of a B-spline."""
    is_valid = ~pd.isna(values).any(axis=1)
    for column, spline in zip(values.T, smoother.smoothers, strict=True):
        if has_base_class(spline, "UnivariateBSplines"):
            is_valid &= (column >= np.min(spline.knots)) & (column <= np.max(spline.knots))
    basis = np.full((len(values), smoother.dim_basis), np.nan)
    if is_valid.any():
        basis[is_valid] = smoother.transform(values[is_valid])
    return basis
