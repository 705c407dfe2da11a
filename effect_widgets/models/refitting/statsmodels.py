"""Refits of statsmodels results, from the training rows that they store."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.models.refitting.errors import RefitError
from effect_widgets.models.refitting.estimators import list_base_class_names, validate_design_rank

_PER_ROW_ARGUMENTS = ("offset", "exposure", "weights", "freq_weights", "var_weights", "exog_infl", "exog_precision")
_DERIVED_ARGUMENTS = ("missing", "n_trials")
_NON_REFITTABLE_CLASSES = {"MixedLM", "GEE", "GLS", "GLSAR", "GLMGam", "TimeSeriesModel"}
_CLASSIFIER_CLASSES = {"BinaryModel", "MultinomialModel", "OrderedModel"}
_L1_SETTINGS = ("maxiter", "trim_mode", "auto_trim_tol", "size_trim_tol", "qc_tol", "acc")
_MIN_ITERATIONS = 200
_MAX_VARIANCE_RATIO = 1e3
"""A coefficient's variance doubles on a half. Above this ratio, the coefficient is diverging."""
_SEPARATION_TOLERANCE = 1e-3
_SUCCESS_TOLERANCE = 0.05
"""How far a rounded proportion times its trials may be from an integer."""


def is_statsmodels_fit(model: object) -> bool:
    return bool(list_base_class_names(model, "statsmodels")) and hasattr(model, "model")


def _is_integral(values: FloatArray, tolerance: float = 1e-6) -> bool:
    return np.allclose(values, np.round(values), rtol=0, atol=tolerance)


def _read_count_distribution(part: Estimator) -> tuple[str, int]:
    """Return the ``dist`` and ``p`` arguments for one part of a hurdle model."""
    if hasattr(part.model_main, "parameterization"):
        return "negbin", part.model_main.parameterization
    return "poisson", 2


def _read_scale_estimator(results: Estimator) -> object:
    from statsmodels.robust.scale import HuberScale

    estimator = results.fit_options["scale_est"]
    return HuberScale() if str(estimator).lower() in ("huberscale", "hubers_scale") else estimator


def _has_converged(results: Estimator) -> bool:
    return bool(np.all(getattr(results, "mle_retvals", {}).get("converged", True)))


class StatsmodelsRefitter:
    """Repeats the fit ``results`` on some of its stored rows.

    With ``has_count_weights``, its integer weights are counts. With ``is_link_scale``, its coefficients must be finite.
    """

    def __init__(self, results: Estimator, has_count_weights: bool = False, is_link_scale: bool = False) -> None:
        self._results = results
        self._model = results.model
        self._class_names = list_base_class_names(self._model, "statsmodels")
        self._has_count_weights = has_count_weights
        self._is_link_scale = is_link_scale

    def validate_refittable(self) -> None:
        if self._class_names & _NON_REFITTABLE_CLASSES or getattr(self._model, "exog", None) is None:
            raise RefitError(f"this {type(self._model).__name__} fit cannot be repeated from its rows alone")

    # The stored rows

    @property
    def design(self) -> FloatArray:
        return np.asarray(self._model.exog)

    @property
    def row_labels(self) -> pd.Index:
        labels = self._model.data.row_labels
        return pd.RangeIndex(len(self.design)) if labels is None else labels

    @property
    def _is_binomial(self) -> bool:
        return type(getattr(self._model, "family", None)).__name__ == "Binomial"

    @property
    def class_labels(self) -> np.ndarray | None:
        """The class of each row, or None unless the outcome is a class."""
        endog = np.asarray(self._model.endog)
        if (self._is_binomial or self._class_names & _CLASSIFIER_CLASSES) and _is_integral(endog):
            return endog
        return None

    @cached_property
    def _count_weights(self) -> dict[str, FloatArray]:
        """The per-row arguments, and the trials, whose product is the number of observations in each row."""
        model = self._model
        names = ["freq_weights", "n_trials"]
        variance_weights = getattr(model, "var_weights", 1)  # A Logit has a family too.
        are_trials = self._is_binomial and _is_integral(model.endog * variance_weights, _SUCCESS_TOLERANCE)
        if self._has_count_weights or are_trials:
            names.append("weights" if "WLS" in self._class_names else "var_weights")
        weights = {name: np.asarray(getattr(model, name, 1), dtype=float) for name in names}
        return {name: values for name, values in weights.items() if np.any(values != 1) and _is_integral(values)}

    @property
    def observation_counts(self) -> IntArray | None:
        """The number of observations or trials in each row, or None if each row is one."""
        if not self._count_weights:
            return None
        return np.rint(np.prod(list(self._count_weights.values()), axis=0)).astype(int)

    @cached_property
    def _observation_count(self) -> int:
        counts = self.observation_counts
        return len(self.design) if counts is None else int(counts.sum())

    @property
    def success_counts(self) -> IntArray | None:
        """The successes among each row's ``observation_counts``, if the outcome is a proportion of those."""
        counts = self.observation_counts
        if counts is None or not self._is_binomial or not _is_integral(self._model.endog * counts, _SUCCESS_TOLERANCE):
            return None
        return np.rint(self._model.endog * counts).astype(int)

    # Fitting

    def fit_rows(
        self, row_indices: IntArray, counts: IntArray | None = None, success_counts: IntArray | None = None
    ) -> Estimator:
        """Return a copy of the results in which only ``params`` is replaced, so that it keeps its formula.

        ``counts`` and ``success_counts`` replace the rows' own. Raise ValueError unless the rows determine the fit.
        """
        model = self._build_model(row_indices, counts, success_counts)
        is_subsample = (len(row_indices) if counts is None else counts.sum()) < self._observation_count
        if is_subsample and not self._is_penalized:
            validate_design_rank(int(np.linalg.matrix_rank(model.exog)), self._design_rank)
        fitted = self._fit_model(model, len(row_indices) / len(self.design))
        parameters = np.asarray(fitted.params)
        if parameters.shape != np.shape(self._results.params):
            raise ValueError("it lacks one of the classes")
        with np.errstate(all="ignore"):
            predictions = np.asarray(fitted.model.predict(parameters))
        if not np.isfinite(predictions).all():
            raise ValueError("the optimizer diverged")
        if is_subsample and not self._is_penalized and self._has_separation(fitted, predictions):
            raise ValueError("its classes are perfectly separated")
        results = copy.copy(self._results)
        if hasattr(results, "_results"):
            results._results = copy.copy(results._results)
        getattr(results, "_results", results).params = parameters
        return results

    def count_least_squares_slopes(self) -> int:
        """Return the rank of the design without the intercept, or 0 unless the fit is by unpenalized least squares."""
        if "WLS" not in self._class_names or self._is_penalized:
            return 0
        return self._design_rank - 1

    @cached_property
    def _design_rank(self) -> int:
        return int(np.linalg.matrix_rank(self.design))

    @property
    def _recorded_settings(self) -> dict[str, Any]:
        return getattr(self._results, "mle_settings", None) or {}

    @property
    def _is_elastic_net(self) -> bool:
        return type(self._results).__name__.startswith("Regularized")

    @property
    def _is_penalized(self) -> bool:
        return self._is_elastic_net or "alpha" in self._recorded_settings

    def _build_model(self, row_indices: IntArray, counts: IntArray | None, successes: IntArray | None) -> Estimator:
        model = self._model
        arguments = {name: value for name, value in model._get_init_kwds().items() if name not in _DERIVED_ARGUMENTS}
        arguments |= self._read_unlisted_arguments()
        for name in arguments.keys() & _PER_ROW_ARGUMENTS:
            if np.ndim(arguments[name]):
                arguments[name] = np.asarray(arguments[name])[row_indices]
        if "family" in arguments:
            # A model stores its trials in its family, so it must not share the user's.
            arguments["family"] = copy.copy(arguments["family"])
            arguments["family"].n = 1
        endog = np.asarray(model.endog)[row_indices]
        if counts is not None:
            for name in self._count_weights:
                arguments.pop(name, None)
            arguments["weights" if "WLS" in self._class_names else "freq_weights"] = counts
            # All the trials keep the stored proportions, which may have been rounded.
            if successes is not None and counts.sum() < self._observation_count:
                endog = successes / np.maximum(counts, 1)
        elif np.any(getattr(model, "n_trials", 1) != 1):
            endog = np.asarray(model.data.orig_endog)[row_indices]  # endog has only their proportions.
        return type(model)(endog, self.design[row_indices], **arguments)

    def _read_unlisted_arguments(self) -> dict[str, object]:
        """Return the constructor's arguments that ``_get_init_kwds`` omits."""
        model = self._model
        if "OrderedModel" in self._class_names:
            return {"distr": model.distr, "offset": model.offset}
        if "RLM" in self._class_names:
            return {"M": model.M}
        if "HurdleCountModel" in self._class_names:
            zero_arguments = zip(("zerodist", "pzero"), _read_count_distribution(model.model1), strict=True)
            count_arguments = zip(("dist", "p"), _read_count_distribution(model.model2), strict=True)
            return dict([*zero_arguments, *count_arguments])
        return {}

    def _fit_model(self, model: Estimator, row_fraction: float) -> Estimator:
        results = self._results
        settings = self._recorded_settings
        if self._is_elastic_net:
            return model.fit_regularized(**self._elastic_net_arguments)
        if "alpha" in settings:
            # This penalty is added to the sum of the losses, so it must shrink with the rows.
            alpha = np.multiply(settings["alpha"], row_fraction)
            arguments = {name: settings[name] for name in _L1_SETTINGS if name in settings}
            return model.fit_regularized(method=settings["optimizer"], alpha=alpha, disp=0, **arguments)
        if hasattr(results, "constraints"):
            return self._fit_constrained(model)
        if "RLM" in self._class_names:
            return model.fit(scale_est=_read_scale_estimator(results))
        if "QuantReg" in self._class_names:
            return model.fit(q=results.q)
        if "maxiter" in settings:
            return self._maximize_likelihood(model)
        return model.fit()

    def _maximize_likelihood(self, model: Estimator) -> Estimator:
        settings = self._recorded_settings
        arguments = {"disp": 0, "method": settings["optimizer"], "maxiter": settings["maxiter"]}
        # A fit that ran out of iterations is reproduced only by the same number.
        if settings["optimizer"] == "newton" or not _has_converged(self._results):
            return model.fit(**arguments)
        arguments["maxiter"] = max(settings["maxiter"], _MIN_ITERATIONS)
        fitted = model.fit(**arguments)
        if _has_converged(fitted):
            return fitted
        return model.fit(start_params=np.asarray(self._results.params).ravel(order="F"), **arguments)

    def _fit_constrained(self, model: Estimator) -> Estimator:
        """Fit the free parameters. ``fit_constrained`` of a discrete model would print, and warn of 0 iterations."""
        from statsmodels.base._constraints import fit_constrained

        constraints = self._results.constraints
        fit_kwargs = {} if "GLM" in self._class_names else {"disp": 0}
        parameters, _, fitted = fit_constrained(model, constraints.coefs, constraints.constants, fit_kwds=fit_kwargs)
        fitted = copy.copy(fitted._results)
        fitted.model = model
        fitted.params = parameters
        fitted.normalized_cov_params = None
        return fitted

    @cached_property
    def _elastic_net_arguments(self) -> dict[str, object]:
        """The penalty, which the results do not record, solved from the optimality conditions of the coefficients."""
        model = self._model
        parameters = np.asarray(self._results.params)
        gradient = self._compute_mean_score(parameters)
        is_active = parameters != 0
        is_constant = np.ptp(self.design, axis=0) == 0
        # The intercept is often exempt from the penalty, and then its gradient vanishes.
        is_exempt = is_constant & is_active & (np.abs(gradient) < 1e-2 * np.abs(gradient).max())
        is_active &= ~is_exempt
        terms = np.column_stack([np.sign(parameters), parameters])[is_active]
        if len(terms) < 3:  # Two coefficients would agree with any penalty.
            raise ValueError(f"the penalty of this {type(model).__name__} fit is not recorded")
        l1_penalty, l2_penalty = np.maximum(np.linalg.lstsq(terms, gradient[is_active])[0], 0)
        alpha = l1_penalty + l2_penalty
        return {"alpha": alpha * ~is_exempt, "L1_wt": round(l1_penalty / alpha, 3)}

    def _compute_mean_score(self, parameters: FloatArray) -> FloatArray:
        model = self._model
        if "WLS" not in self._class_names:
            return model.score(parameters, scale=1) / len(self.design)
        weights = np.broadcast_to(model.weights, len(self.design))
        return self.design.T @ (weights * (model.endog - self.design @ parameters)) / weights.sum()

    def _has_separation(self, fitted: Estimator, probabilities: FloatArray) -> bool:
        """Return whether the likelihood has no finite optimum, in a way that affects the explained predictions.

        If only one category is separated, its probability still has a limit, but its score does not.
        """
        if self.class_labels is None:
            return False
        endog = fitted.model.endog
        if probabilities.ndim == 2:
            errors = 1 - probabilities[np.arange(len(probabilities)), endog.astype(int)]
        else:
            errors = np.abs(probabilities - endog)
        if errors.max() < _SEPARATION_TOLERANCE:
            return True
        covariances = [getattr(results, "normalized_cov_params", None) for results in (fitted, self._results)]
        if not self._is_link_scale or covariances[0] is None or covariances[1] is None:
            return False
        return not np.all(np.diag(covariances[0]) <= _MAX_VARIANCE_RATIO * np.diag(covariances[1]))
