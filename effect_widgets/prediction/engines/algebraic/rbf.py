"""The engine for models with an RBF kernel.

The kernel is the product of a factor for the edited columns and one for the other columns, so one matrix of the
latter serves every point of a query.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.blas_threads import limit_blas_threads
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.algebraic import svm_outputs
from effect_widgets.prediction.engines.algebraic.row_tasks import run_row_tasks
from effect_widgets.prediction.engines.matrix_engine import MatrixEngine
from effect_widgets.prediction.engines.preprocessing.preprocessor import (
    ColumnwisePreprocessor,
    require_finite_values,
    to_dense_array,
)
from effect_widgets.prediction.engines.protocol import Query, UnsupportedModelError

_VALUES_PER_BLOCK = 2**16
_MIN_ROWS_PER_BLOCK = 8
_MAX_POINTS_PER_SLOT = 16
"""The ratio of points to slots up to which every row is evaluated at every point, even if it needs only some."""
_MIN_EXPONENT = -330
"""A floor that prevents underflow. Smaller terms are negligible, but slow the processor a hundredfold."""
_SECONDS_PER_KERNEL_VALUE = 8e-9
_SVM_CLASS_NAMES = ("SVR", "NuSVR", "SVC", "NuSVC", "OneClassSVM")


class RbfParameters(NamedTuple):
    """The parameters of a model whose scores are ``intercepts + weights @ k``.

    For a row x, k has the entry exp(−|(x − v) · column_scales|²) for each v in ``support_vectors``.
    """

    support_vectors: FloatArray
    column_scales: FloatArray | float
    weights: FloatArray
    """The weights, of shape (scores, support vectors)."""
    intercepts: FloatArray | float
    output_function: Callable[[FloatArray], FloatArray] = np.asarray
    """The function from scores to outputs, both along the first axis."""


def is_rbf_model(estimator: Estimator) -> bool:
    """Return whether ``estimator`` may have an RBF kernel. That of a Gaussian process is checked when it is read."""
    if is_library_class(estimator, "KernelRidge", *_SVM_CLASS_NAMES):
        return estimator.kernel == "rbf"
    return is_library_class(estimator, "GaussianProcessRegressor")


def read_rbf_parameters(model: Estimator, outputs_probabilities: bool) -> RbfParameters:
    if is_library_class(model, "GaussianProcessRegressor"):
        return _read_gaussian_process(model)
    if is_library_class(model, "KernelRidge"):
        if model.gamma is None:
            gamma = 1 / model.n_features_in_
        else:
            gamma = model.gamma
        return RbfParameters(to_dense_array(model.X_fit_), np.sqrt(gamma), np.atleast_2d(model.dual_coef_.T), 0.0)
    parameters = RbfParameters(
        support_vectors=to_dense_array(model.support_vectors_),
        column_scales=np.sqrt(model._gamma),
        weights=to_dense_array(model.dual_coef_),
        intercepts=model.intercept_,
    )
    if not hasattr(model, "classes_"):
        return parameters
    if outputs_probabilities:
        output_function = svm_outputs.build_probability_function(model)
    else:
        output_function = svm_outputs.build_score_function(model)
    return parameters._replace(weights=svm_outputs.compute_pairwise_weights(model), output_function=output_function)


def _read_gaussian_process(model: Estimator) -> RbfParameters:
    """Read a Gaussian process whose kernel is a sum of one scaled RBF, constants and white noise."""
    rbf_amplitude = 0.0
    constant_term = 0.0
    column_scales = None
    for term in _list_operands(model.kernel_, "Sum"):
        factors = _list_operands(term, "Product")
        constants = [factor.constant_value for factor in factors if is_library_class(factor, "ConstantKernel")]
        coefficient = float(np.prod(constants))
        kernels = [factor for factor in factors if not is_library_class(factor, "ConstantKernel")]
        if any(is_library_class(kernel, "WhiteKernel") for kernel in kernels):  # It is zero for any new row.
            continue
        if not kernels:
            constant_term += coefficient
        elif len(kernels) == 1 and is_library_class(kernels[0], "RBF") and column_scales is None:
            rbf_amplitude = coefficient
            column_scales = np.sqrt(0.5) / np.asarray(kernels[0].length_scale, dtype=float)
        else:
            raise UnsupportedModelError("its kernel is not one RBF with constants and noise")
    if column_scales is None:
        raise UnsupportedModelError("its kernel has no RBF")
    weights = np.atleast_2d((model.alpha_ * model._y_train_std).T)
    return RbfParameters(
        support_vectors=to_dense_array(model.X_train_),
        column_scales=column_scales,
        weights=rbf_amplitude * weights,
        intercepts=model._y_train_mean + constant_term * weights.sum(axis=1),
    )


def _list_operands(kernel: Estimator, operator_name: str) -> list[Estimator]:
    """Flatten nested kernels of the class ``operator_name``, which is "Sum" or "Product"."""
    if not is_library_class(kernel, operator_name):
        return [kernel]
    return _list_operands(kernel.k1, operator_name) + _list_operands(kernel.k2, operator_name)


class _RbfKernel:
    """The function exp(−|x − v|²) for fixed ``vectors`` v, computed with one matrix product and one exponential."""

    def __init__(self, vectors: FloatArray) -> None:
        squared_norms = (vectors**2).sum(axis=1)
        self._max_norm = np.sqrt(squared_norms.max())
        # −|x − v|² is the dot product of (x, 1, |x|²) and (2v, −|v|², −1).
        self._augmented_vectors = np.vstack([2 * vectors.T, -squared_norms, -np.ones(len(vectors))])

    def __call__(self, points: FloatArray) -> FloatArray:
        """Return the kernel matrix, of shape (points, vectors)."""
        return self._evaluate(_augment_points(points))

    def iter_blocks(self, points: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield slices of ``points`` with their kernel matrix, which fits the CPU cache and is then overwritten."""
        augmented_points = _augment_points(points)
        vector_count = self._augmented_vectors.shape[1]
        block_size = max(_VALUES_PER_BLOCK // vector_count, _MIN_ROWS_PER_BLOCK)
        buffer = np.empty((min(block_size, len(points)), vector_count))
        for start in range(0, len(points), block_size):
            block = slice(start, min(start + block_size, len(points)))
            yield block, self._evaluate(augmented_points[block], buffer[: block.stop - start])

    def _evaluate(self, augmented_points: FloatArray, out: FloatArray | None = None) -> FloatArray:
        exponents = np.matmul(augmented_points, self._augmented_vectors, out=out)
        max_distance = np.sqrt(augmented_points[:, -1].max()) + self._max_norm
        if -(max_distance**2) < _MIN_EXPONENT:
            np.maximum(exponents, _MIN_EXPONENT, out=exponents)
        return np.exp(exponents, out=exponents)


def _augment_points(points: FloatArray) -> FloatArray:
    return np.column_stack([points, np.ones(len(points)), (points**2).sum(axis=1)])


class _Sweep(NamedTuple):
    """The part of a query's computation that is the same for all rows."""

    other_columns: IntArray
    row_kernel: _RbfKernel
    """The factor of the kernel for ``other_columns``, which the query does not edit."""
    points: FloatArray
    point_kernel: _RbfKernel
    point_weights: FloatArray | None
    """The weights times the kernel of ``points``, of shape (scores × points, vectors), or None for too many points."""


class RbfEngine(MatrixEngine):
    """An engine that evaluates the support vectors and weights of a kernel model, after column-wise ``steps``."""

    name = "kernel"
    tolerance = 1e-7

    def __init__(
        self, table_adapter: TableAdapter, steps: list[Estimator], parameters: RbfParameters, thread_count: int
    ) -> None:
        self._intercepts = np.reshape(parameters.intercepts, (-1, 1, 1)) + np.zeros((len(parameters.weights), 1, 1))
        preprocessor = ColumnwisePreprocessor(table_adapter, steps)
        output_count = len(parameters.output_function(self._intercepts.copy()))
        super().__init__(preprocessor, output_count)
        self._thread_count = thread_count
        self._weights = parameters.weights.copy()
        self._output_function = parameters.output_function
        # Distances are computed from dot products, which lose precision far from the origin.
        self._center = parameters.support_vectors.mean(axis=0)
        self._scales = parameters.column_scales * np.ones(parameters.support_vectors.shape[1])
        self._scaled_vectors = (parameters.support_vectors - self._center) * self._scales
        self._scaled_rows = (require_finite_values(preprocessor.build_dense_matrix()) - self._center) * self._scales
        self.cost_model = CostModel(cell_count=10_000, seconds=2e-4 + 2e-6 * len(self._scaled_vectors))

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        # BLAS's own threads would busy-wait on the cores that the tasks need, and cannot share the elementwise work.
        with limit_blas_threads():
            self._run_sweep(self._prepare_sweep(query), query, row_indices, out)
        self.link_function(out)

    def _run_sweep(self, sweep: _Sweep, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        def run_task(rows: slice) -> None:
            sums = self._compute_weighted_sums(sweep, query.select_rows(rows), row_indices[rows])
            sums += self._intercepts
            out[:, :, rows] = self._output_function(sums)

        seconds_per_row = _SECONDS_PER_KERNEL_VALUE * len(self._scaled_vectors)
        run_row_tasks(run_task, len(row_indices), seconds_per_row, self._thread_count)

    def _prepare_sweep(self, query: Query) -> _Sweep:
        edited_columns, points = self.preprocessor.transform_query_points(query)
        points = (require_finite_values(points).T - self._center[edited_columns]) * self._scales[edited_columns]
        other_columns = np.delete(np.arange(len(self._center)), edited_columns)
        row_kernel = _RbfKernel(self._scaled_vectors[:, other_columns])
        point_kernel = _RbfKernel(self._scaled_vectors[:, edited_columns])
        point_weights = None
        if query.point_indices_per_row is None or len(points) <= _MAX_POINTS_PER_SLOT * query.slot_count:
            point_weights = (self._weights[:, None] * point_kernel(points)).reshape(-1, len(self._scaled_vectors))
        return _Sweep(other_columns, row_kernel, points, point_kernel, point_weights)

    def _compute_weighted_sums(self, sweep: _Sweep, query: Query, row_indices: IntArray) -> FloatArray:
        """Return the scores without intercepts, of shape (scores, slots, rows)."""
        rows = self._scaled_rows[row_indices][:, sweep.other_columns]
        sums = np.empty((len(self._weights), query.slot_count, len(row_indices)))
        for block, row_factors in sweep.row_kernel.iter_blocks(rows):
            point_indices = query.select_rows(block).point_indices_per_row
            if sweep.point_weights is not None:
                block_sums = (sweep.point_weights @ row_factors.T).reshape(len(sums), len(sweep.points), -1)
                if point_indices is not None:
                    block_sums = np.take_along_axis(block_sums, point_indices[None], axis=1)
                sums[:, :, block] = block_sums
            elif point_indices is not None:
                for slot, slot_points in enumerate(point_indices):
                    point_factors = sweep.point_kernel(sweep.points[slot_points])
                    sums[:, slot, block] = self._weights @ (row_factors * point_factors).T
        return sums
