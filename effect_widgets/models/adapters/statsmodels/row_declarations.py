"""The exposure, weights and groups that a statsmodels fit stores for its rows."""

import numpy as np

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters._regression.row_reader import FitWeights, select_coarsest_clustering
from effect_widgets.models.adapters.statsmodels.stored_data import has_base_class

_RATE_FAMILIES = ("Poisson", "NegativeBinomial", "Tweedie")
"""The families whose ``var_weights`` are the exposure of a rate. Those of a continuous family are precisions."""


def list_fit_weights(model: Estimator) -> list[FitWeights]:
    """Return the weights of ``model`` that apply to averages. Precision weights, as in WLS, do not."""
    if has_base_class(model, "GEE"):
        candidates = [FitWeights("weights", model.weights, may_be_counts=False)]
    elif has_base_class(model, "GLM"):
        candidates = [FitWeights("freq_weights", model.freq_weights)]
        if has_base_class(model.family, "Binomial"):
            candidates.append(FitWeights("binomial trials", model.n_trials, are_trials=True))
            candidates.append(FitWeights("var_weights", model.var_weights, _are_binomial_trials(model), True))
        elif has_base_class(model.family, *_RATE_FAMILIES):
            candidates.append(FitWeights("var_weights", model.var_weights, may_be_counts=False))
    else:
        return []
    return [
        weights._replace(values=np.asarray(weights.values, dtype=float))
        for weights in candidates
        if weights.values is not None and np.any(weights.values != 1)
    ]


def format_weight_names(model: Estimator) -> str:
    """Return the names of the weights of ``model`` that apply to averages, or "" if it has none."""
    if getattr(model, "_has_freq_weights", False) and model.freq_weights is None:  # remove_data() deleted them.
        return "freq_weights"
    return " and ".join(weights.name for weights in list_fit_weights(model))


def _are_binomial_trials(model: Estimator) -> bool:
    """Return whether ``var_weights`` times the proportion is a number of successes in every row."""
    if model.endog is None or model.var_weights is None:
        return False
    successes = np.nan_to_num(model.endog * model.var_weights)
    return np.allclose(successes, np.rint(successes), rtol=0, atol=0.05)  # A proportion may have been rounded.


def get_group_labels(results: Estimator) -> np.ndarray | None:
    """Return the label of each training row's cluster, if the model or its covariance matrix has clusters."""
    labels = getattr(results.model, "groups", None)
    covariance_options = getattr(results, "cov_kwds", None) or {}
    if labels is None:
        labels = covariance_options.get("groups")
    if labels is None and _get_covariance_type(results) == "hac-panel":
        # The rows are sorted by individual, and each starts where time goes back.
        return np.concatenate([[0], np.cumsum(np.diff(np.asarray(covariance_options["time"])) < 0)])
    if labels is None:
        return None
    labels = np.asarray(labels)
    if labels.ndim == 2:
        return select_coarsest_clustering(labels)
    return labels


def _get_covariance_type(results: Estimator) -> str:
    return str(getattr(results, "cov_type", "")).lower().replace("nw-", "hac-")


def get_row_times(results: Estimator) -> np.ndarray | None:
    """Return the time of each training row, if the fit treats rows that are close in time as dependent."""
    covariance_type = _get_covariance_type(results)
    if covariance_type == "hac-groupsum":
        return np.asarray(results.cov_kwds["time"])
    if covariance_type == "hac" or has_base_class(results.model, "GLSAR"):
        return np.arange(len(results.model.exog))
    return None
