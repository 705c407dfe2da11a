"""The covariance matrix of a fit's parameters, and how the fit's predictions depend on those parameters."""

import copy
import warnings
from typing import NamedTuple, Protocol

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.models.adapters.statsmodels.stored_data import has_base_class

_MAX_NEGATIVE_EIGENVALUE = 0.05
"""On the scale of correlations. A larger one shows that an inverse Hessian is not that of a converged fit."""
_INDEFINITE_TYPE_PREFIXES = ("cluster", "hac", "nw-")
"""The estimators that may have negative eigenvalues in a valid fit, as two-way clustering has with fixed effects."""
_ROW_SCORE_CLASSES = ("WLS", "GLM", "DiscreteModel", "GenericLikelihoodModel")
"""The models for which ``cov_cluster`` has the right scores. It accepts others, such as IV2SLS, with wrong ones."""
_INHERITED_SCORE_CLASSES = ("GEE", "GLMGam")
"""The subclasses of ``_ROW_SCORE_CLASSES`` that solve other equations than those of their ``score_obs``."""


class CovarianceFactor(NamedTuple):
    """A covariance matrix as ``matrix @ np.diag(signs) @ matrix.T``."""

    matrix: FloatArray
    signs: FloatArray


class ParameterCovariance(NamedTuple):
    """The covariance matrix of a fit's flattened parameters."""

    matrix: FloatArray
    degrees_of_freedom: float
    """Infinite if the fit's own intervals use the normal distribution."""
    type_name: str
    """The ``cov_type``, such as "nonrobust" or "cluster"."""

    def compute_factor(self, parameter_count: int) -> CovarianceFactor | None:
        """Factor the covariance of the first ``parameter_count`` parameters.

        Return None if that block is not a covariance matrix, as after a fit that did not converge.
        """
        matrix = self.matrix[:parameter_count, :parameter_count]
        variances = np.diag(matrix)
        if not np.isfinite(matrix).all() or not variances.max() > 0:
            return None
        # A constrained parameter has a variance of zero, give or take rounding.
        epsilon = np.finfo(float).eps
        is_fixed = (variances <= epsilon**2 * variances.max()) & (variances >= -epsilon * variances.max())
        scales = np.where(is_fixed, 0, np.sqrt(np.abs(variances)))
        divisors = np.where(is_fixed, np.inf, scales)
        eigenvalues, eigenvectors = np.linalg.eigh(matrix / divisors / divisors[:, None])
        is_indefinite = (
            np.any(variances[~is_fixed] < 0) or eigenvalues.min() < -_MAX_NEGATIVE_EIGENVALUE * eigenvalues.max()
        )
        if is_indefinite and not self.type_name.lower().startswith(_INDEFINITE_TYPE_PREFIXES):
            return None
        return CovarianceFactor(scales[:, None] * eigenvectors * np.sqrt(np.abs(eigenvalues)), np.sign(eigenvalues))


class Link(Protocol):
    """A statsmodels link function."""

    def inverse(self, scores: FloatArray) -> FloatArray: ...

    def inverse_deriv(self, scores: FloatArray) -> FloatArray: ...


def get_flat_parameters(results: Estimator) -> FloatArray:
    """Return the parameters in the order of the covariance matrix, which for ``MNLogit`` is by equation."""
    return np.array(results.params, dtype=float).ravel(order="F")


def read_parameter_covariance(results: Estimator) -> ParameterCovariance | None:
    """Return the covariance matrix that ``results`` declares, or None if it has none."""
    # The matrix of an L1 fit ignores both the shrinkage and the selection.
    if type(results).__name__.startswith("L1") or not hasattr(results, "cov_params"):
        return None
    try:
        matrix = np.array(results.cov_params(), dtype=float)
    except (ValueError, NotImplementedError, TypeError):  # After remove_data(), the scale may not be computable.
        return None
    if matrix.shape != (np.size(results.params),) * 2:
        return None
    degrees_of_freedom = np.inf
    if getattr(results, "use_t", False):
        degrees_of_freedom = float(getattr(results, "df_resid_inference", results.df_resid))
    return ParameterCovariance(matrix, degrees_of_freedom, str(getattr(results, "cov_type", "nonrobust")))


def compute_cluster_covariance(results: Estimator, group_codes: IntArray) -> ParameterCovariance | None:
    """Compute the sandwich estimate for the ``group_codes`` of the training rows, or None if the fit has no scores."""
    from statsmodels.stats.sandwich_covariance import cov_cluster

    model = results.model
    has_row_scores = has_base_class(model, *_ROW_SCORE_CLASSES) and not has_base_class(model, *_INHERITED_SCORE_CLASSES)
    if not has_row_scores or getattr(results, "constraints", None) is not None:
        return None
    group_count = len(np.unique(group_codes))
    if group_count < 2:
        return None
    try:
        matrix = cov_cluster(results, group_codes)
    except (ValueError, NotImplementedError, np.linalg.LinAlgError):
        return None
    return ParameterCovariance(matrix, group_count - 1.0, "cluster")


def build_identifying_design(results: Estimator) -> FloatArray:
    """Return the rows that determine the coefficients: the weighted design matrix, and any constraints."""
    design = np.asarray(getattr(results.model, "wexog", results.model.exog), dtype=float)
    constraints = getattr(results, "constraints", None)
    if constraints is None:
        return design
    return np.vstack([design, constraints.coefs[:, : design.shape[1]]])


def find_link(results: Estimator, link_name: str) -> Link | None:
    """Return the link between the linear score and the mean, or None for the identity."""
    from statsmodels.genmod.families import links

    link = getattr(getattr(results.model, "family", results.model), "link", None)
    if link is None and link_name == "log":
        return links.Log()
    if link_name == "identity":
        return None
    return link


def build_design_matrix(results: Estimator, X: object) -> FloatArray:
    """Evaluate the right side of the formula of ``results`` on ``X``. A row with a missing input is NaN."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(results._transform_predict_exog(X)[0], dtype=float)


def copy_with_parameters(results: Estimator, flat_parameters: FloatArray, takes_design: bool) -> Estimator:
    """Return a copy of ``results`` with other parameters. With ``takes_design``, it skips the formula."""
    inner_results: Estimator = copy.copy(getattr(results, "_results", results))
    inner_results.params = flat_parameters.reshape(np.shape(inner_results.params), order="F")
    if takes_design:
        inner_results.model = copy.copy(inner_results.model)
        del inner_results.model.formula
    return inner_results
