"""The statsmodels results that predict no outcome from a row's columns, each with a function to explain instead."""

import numpy as np

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters.statsmodels.stored_data import (
    find_smoothed_formula_columns,
    get_input_column_names,
    get_linear_column_names,
    get_model_formula,
    has_base_class,
    has_training_data,
)

_SUPPORTED_CLASSES = (
    "RegressionModel",
    "GLM",
    "DiscreteModel",
    "OrderedModel",
    "BetaModel",
    "MixedLM",
    "_BayesMixedGLM",
    "RLM",
    "TLinearModel",
    "MultivariateLS",
    "IV2SLS",
    "IVGMM",
    "ProcessMLE",
)
"""The base classes of the models whose ``predict`` maps a design matrix to the outcome, unless they are refused."""
_DESIGN = "np.asarray(X, dtype=float)"
_PARAMETERS = "np.asarray(fit.params)"
_SCORE = f"{_DESIGN} @ {_PARAMETERS}"


def format_refusal_message(results: Estimator) -> str | None:
    """Return why ``results`` cannot be explained and what to pass instead, or None if it can be."""
    if has_base_class(results, "KernelReg"):
        return "model is a KernelReg, which has no predict. Pass the function lambda X: model.fit(np.asarray(X))[0]."
    model = getattr(results, "model", None)
    if model is None or hasattr(results, "fit"):  # validate_fitted reports an unfitted model.
        return None
    if _has_user_predict(model) or _has_user_predict(results):
        return None
    refusal = _find_time_series_refusal(model) or _find_class_refusal(model) or _find_option_refusal(model)
    if refusal is None:
        return None
    return f"model is a fit of {type(model).__name__}, {refusal}"


def _format_hint(model: Estimator, quantity: str, expression: str, design: str = "fit.model.data.orig_exog") -> str:
    """Return the advice to pass a function that evaluates ``expression`` on the design matrix X."""
    if get_model_formula(model):
        return f"For {quantity}, pass {design} as X, and the function lambda X: {expression}."
    return f"For {quantity}, pass the fit's exog as X, and the function lambda X: {expression}."


def _find_time_series_refusal(model: Estimator) -> str | None:
    if has_base_class(model, "RecursiveLS"):
        hint = _format_hint(model, "the final coefficients", _SCORE)
        return f"whose coefficients change from row to row. {hint}"
    if has_base_class(model, "RollingWLS"):
        hint = _format_hint(model, "the last window", f"{_SCORE}[-1]")
        return f"whose coefficients change from row to row. {hint}"
    if not any(base.__module__.startswith("statsmodels.tsa.") for base in type(model).__mro__):
        return None
    reason = "which predicts from earlier values of the series, not from one row."
    if has_base_class(model, "SARIMAX") and model.mle_regression and model.k_exog:
        stop_index = model.param_names.index(model.exog_names[-1]) + 1
        hint = _format_hint(model, "the regression term", f"{_SCORE}[{stop_index - model.k_exog}:{stop_index}]")
        return f"{reason} {hint}"
    return f"{reason} Put the lagged values in columns of X, and pass a regression on those: sm.OLS(y, X).fit()."


def _find_class_refusal(model: Estimator) -> str | None:
    if has_base_class(model, "PHReg"):
        return (
            "which predicts no single outcome. Pass a function that selects one, such as "
            "lambda X: fit.predict(exog=X, pred_type='hr').predicted_values."
        )
    if has_base_class(model, "ConditionalLogit", "ConditionalPoisson", "ConditionalMNLogit"):
        hint = _format_hint(model, "the odds or rate relative to a row of zeros in the same group", f"np.exp({_SCORE})")
        return f"which does not estimate the intercept of each group, so it has no predictions. {hint}"
    if has_base_class(model, "OrdinalGEE", "NominalGEE"):
        return f"whose predict takes one row for each class. {_format_multinomial_gee_hint(model)}"
    if has_base_class(model, "QIF"):
        hint = _format_hint(model, "the mean", f"fit.model.family.link.inverse({_SCORE})")
        return f"which has no predict. {hint}"
    if has_base_class(model, "LogitGam"):
        return (
            "whose predict takes the spline basis. Pass fit.model.smoother.x as X, and the function "
            "lambda X: fit.predict(fit.model.smoother.transform(X))."
        )
    if has_base_class(model, *_SUPPORTED_CLASSES):
        return None
    if has_base_class(model, "GenericLikelihoodModel") and has_training_data(model):
        hint = _format_hint(model, "the linear predictor", f"{_SCORE}[:{model.exog.shape[1]}]")
        return f"which has no predict for a table. {hint}"
    return (
        "which does not predict an outcome from a row. Pass a function that computes one number for each row from "
        "the fit's parameters."
    )


def _has_user_predict(instance: Estimator) -> bool:
    """Return whether ``instance``, a model or its results, is of a user's subclass that defines ``predict``."""
    return not getattr(getattr(instance, "predict", None), "__module__", "statsmodels.").startswith("statsmodels.")


def _format_multinomial_gee_hint(model: Estimator) -> str:
    cut_count = len(model.endog_values) - 1
    lowest_class = f"{model.endog_values[0]:g}"
    if has_base_class(model, "OrdinalGEE"):
        quantity = f"the probability of a class above {lowest_class}"
        expression = f"fit.model.family.link.inverse({_PARAMETERS}[0] + {_SCORE}[{cut_count}:])"
    else:
        quantity = f"the probability of each class from {lowest_class} on, except the last"
        odds = f"np.exp({_SCORE}.reshape({cut_count}, -1).T)"
        expression = f"(odds := {odds}) / (1 + odds.sum(axis=1, keepdims=True))"
    return _format_hint(model, quantity, expression, "fit.model.exog_orig")


def _find_option_refusal(model: Estimator) -> str | None:
    has_exposure = any(np.any(getattr(model, name, 0)) for name in ("exposure", "offset"))
    if has_exposure and has_base_class(model, "TruncatedLFGeneric", "HurdleCountModel"):
        return (
            "with an exposure, to which its mean is not proportional, so it has no rate. For the mean at an exposure "
            "of 1, pass the function lambda X: fit.predict(X, exposure=1.0)."
        )
    if has_base_class(model, "GLMGam") and not _has_known_smooth_columns(model):
        return (
            "whose smoother does not say which columns it takes. Pass a function that gives it both parts, such as "
            "lambda X: fit.predict(X[linear_columns], exog_smooth=X[smooth_columns])."
        )
    return None


def _has_known_smooth_columns(model: Estimator) -> bool:
    """Return whether a GAM's columns all have names, or are all identified by their order."""
    if get_model_formula(model):
        return not has_training_data(model) or find_smoothed_formula_columns(model) is not None
    return not get_linear_column_names(model) or get_input_column_names(model) is not None
