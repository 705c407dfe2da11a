"""Gradients in coordinates whose covariance is the identity, followed by those that the data do not determine."""

from collections.abc import Hashable

import numpy as np
from scipy.linalg import null_space

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.models.adapters.statsmodels.covariance import CovarianceFactor, ParameterCovariance

_MAX_GRAM_CONDITION = 1e10
_NULL_TOLERANCE = 1e-11
"""The relative size of a singular value, or of a gradient's null space component, that is only rounding."""
_MAX_NULL_FRACTION = 1e-6
"""The null space component, relative to the standard error, that may remain after large components cancel."""


class DesignNullSpace:
    """The changes of the coefficients that leave every score of the training rows ``design`` the same."""

    def __init__(self, design: FloatArray) -> None:
        gram = design.T @ design
        norms = np.sqrt(np.diag(gram))
        self.column_norms = np.where(norms > 0, norms, 1)
        eigenvalues = np.linalg.eigvalsh(gram / self.column_norms / self.column_norms[:, None])
        self._basis = np.empty((len(gram), 0))
        # The Gram matrix is fast, but cannot distinguish a singular design from an ill-conditioned polynomial.
        if eigenvalues[0] * _MAX_GRAM_CONDITION < eigenvalues[-1]:
            self._basis = null_space(np.linalg.qr(design, mode="r") / self.column_norms, _NULL_TOLERANCE)

    @property
    def dimension(self) -> int:
        return self._basis.shape[1]

    def project_gradients(self, gradients: FloatArray) -> FloatArray:
        """Return the components of ``gradients`` in the null space, which are exactly 0 for an estimable quantity."""
        scaled_gradients = gradients / self.column_norms
        components = scaled_gradients @ self._basis
        rounding_errors = _NULL_TOLERANCE * np.linalg.norm(scaled_gradients, axis=-1, keepdims=True)
        return np.where(np.abs(components) <= rounding_errors, 0, components)


class Whitening:
    """The linear map to those coordinates for ``covariance``, of which ``factor`` is a square root."""

    def __init__(
        self,
        covariance: ParameterCovariance,
        factor: CovarianceFactor,
        design_null_space: DesignNullSpace | None,
        ignores_time_order: bool,
    ) -> None:
        self.covariance = covariance
        self.ignores_time_order = ignores_time_order
        """Whether the rows are a time series, but the covariance matrix treats them as independent."""
        self.sum_cache: dict[Hashable, tuple[IntArray, FloatArray]] = {}
        """Recent results with their row indices, so that moving the anchor does not repeat the work for the grid."""
        self._factor = factor.matrix
        self._signs = factor.signs
        self._null_space = design_null_space
        self.is_rank_deficient = design_null_space is not None and design_null_space.dimension > 0

    def transform_gradients(self, gradients: FloatArray) -> FloatArray:
        """Map ``gradients``, whose last axis is the parameters, to the input of ``compute_standard_errors``."""
        whitened_gradients = gradients @ self._factor
        if self._null_space is None or not self.is_rank_deficient:
            return whitened_gradients
        # This gives the null space components the unit of the standard errors.
        scaled_errors = np.linalg.norm(self._factor, axis=1) * self._null_space.column_norms
        null_components = self._null_space.project_gradients(gradients) * np.median(scaled_errors[scaled_errors > 0])
        return np.concatenate([whitened_gradients, null_components], axis=-1)

    def compute_standard_errors(self, gradients: FloatArray) -> FloatArray:
        """Return the errors of linear combinations of transformed gradients, or NaN where one is not estimable."""
        parameter_count = len(self._factor)
        squares = gradients[..., :parameter_count] ** 2
        variances = squares @ self._signs
        # Where an indefinite matrix gives no variance, its negative eigenvalues count as zero.
        errors = np.sqrt(np.where(variances > 0, variances, squares @ np.maximum(self._signs, 0)))
        null_norms = np.linalg.norm(gradients[..., parameter_count:], axis=-1)
        return np.where(null_norms > _MAX_NULL_FRACTION * errors, np.nan, errors)
