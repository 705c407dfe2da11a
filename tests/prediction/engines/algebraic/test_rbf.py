"""The engine for models with an RBF kernel, against each model's predictions."""

import pytest
from sklearn import svm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_info, threadpool_limits

from effect_widgets.prediction.engines.algebraic import rbf, row_tasks
from tests.prediction.engines.exactness import (
    Y_BINARY,
    Y_MULTICLASS,
    Y_MULTIOUTPUT,
    Y,
    assert_estimator_is_exact,
    make_one_hot_pipeline,
    make_scaled_pipeline,
)

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter", "ignore:Attribute `prob")

COMPOSITE_KERNEL = 2 * kernels.RBF([1, 30, 2, 4]) + kernels.WhiteKernel(0.1) + 3
CASES = {
    "unscaled SVR": (svm.SVR(), Y),
    "NuSVR with large gamma": (make_one_hot_pipeline(svm.NuSVR(gamma=30)), Y),
    "binary scores": (make_scaled_pipeline(svm.SVC()), Y_BINARY),
    "multiclass scores": (make_scaled_pipeline(svm.SVC()), Y_MULTICLASS),
    "binary probabilities": (make_scaled_pipeline(svm.SVC(probability=True, random_state=0)), Y_BINARY),
    "multiclass probabilities": (make_scaled_pipeline(svm.NuSVC(probability=True, random_state=0)), Y_MULTICLASS),
    "one-class SVM": (make_scaled_pipeline(svm.OneClassSVM()), None),
    "kernel ridge": (make_scaled_pipeline(KernelRidge(kernel="rbf")), Y_MULTIOUTPUT),
    "Gaussian process": (GaussianProcessRegressor(COMPOSITE_KERNEL, optimizer=None, normalize_y=True), Y),
}


@pytest.mark.parametrize("case_name", CASES)
def test_rbf_engine_matches_model(case_name):
    estimator, y = CASES[case_name]
    assert_estimator_is_exact(estimator, y, "kernel")


def test_rbf_engine_matches_model_in_threads_and_restores_blas_limit(monkeypatch):
    monkeypatch.setattr(row_tasks, "_SECONDS_PER_TASK", 5e-5)
    monkeypatch.setattr(rbf, "_VALUES_PER_BLOCK", 1)
    with threadpool_limits(2, user_api="blas"):
        expected_info = threadpool_info()
        assert_estimator_is_exact(*CASES["binary probabilities"], "kernel")
        assert threadpool_info() == expected_info
