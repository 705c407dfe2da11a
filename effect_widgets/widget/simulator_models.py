"""The models that ``SimulatorWidget`` can fit to a simulated sample."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.datasets import Simulation


def _fit_polynomial(degree: int, simulation: Simulation) -> Callable[[pd.DataFrame], FloatArray]:
    """Fit products of Legendre polynomials by least squares, and return the prediction function."""
    term_degrees = [
        (i, j, k)
        for i, j, k in np.ndindex(degree + 1, degree + 1, degree + 1)
        if i + j + 3 * k <= max(degree, 3) and i + j + k <= degree
    ]

    def build_design_matrix(X: pd.DataFrame) -> FloatArray:
        x1, x2, x3 = (np.polynomial.legendre.legvander(column, degree).T for column in X.to_numpy().T)
        return np.array([x1[i] * x2[j] * x3[k] for i, j, k in term_degrees]).T

    coefficients = np.linalg.lstsq(build_design_matrix(simulation.X), simulation.y.to_numpy(), rcond=None)[0]
    return lambda X: build_design_matrix(X) @ coefficients


def _fit_forest(simulation: Simulation) -> Estimator:
    from sklearn.ensemble import ExtraTreesRegressor

    return ExtraTreesRegressor(n_estimators=12, min_samples_leaf=2, random_state=0).fit(simulation.X, simulation.y)


MODEL_FACTORIES: dict[str, Callable[[Simulation], Estimator]] = {
    "polynomial": partial(_fit_polynomial, 5),
    "forest": _fit_forest,
    "linear": partial(_fit_polynomial, 1),
    "true function": lambda simulation: simulation.function,
}
