"""Correlated data from a known function, so that an estimated effect can be compared with the true effect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from effect_widgets._typing import FloatArray
from effect_widgets.validation import validate_size

MAX_ROW_COUNT = 25_000_000
"""Drawing a table takes about 90 bytes for each row."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """Data drawn from ``y = sin(πx1) + 2·x2 + interaction·x1·x3 + noise``.

    Attributes
    ----------
    X : DataFrame of shape (n_rows, 3)
        ``x1``, ``x2`` and ``x3``, each uniform on (−1, 1). ``x3`` is independent of the others.
    y : Series of shape (n_rows,)
    interaction : float
    """

    X: pd.DataFrame
    y: pd.Series
    interaction: float

    def function(self, X: pd.DataFrame) -> FloatArray:
        """Return the noise-free outcome, of shape (rows,), for a table like ``X``.

        Parameters
        ----------
        X : DataFrame

        See Also
        --------
        true_effect : The term of the outcome that is due to ``x1``.

        Examples
        --------
        >>> data = datasets.make_correlated(noise=0)
        >>> np.allclose(data.function(data.X), data.y)
        True
        """
        return np.asarray(self.true_effect(X["x1"]) + 2 * X["x2"] + self.interaction * X["x1"] * X["x3"])

    @staticmethod
    def true_effect(x1: ArrayLike) -> FloatArray:
        """Return the effect of ``x1``: both the population PDP and ALE, since ``x3`` has mean zero.

        Parameters
        ----------
        x1 : array-like

        See Also
        --------
        function : The complete noise-free outcome.

        Examples
        --------
        >>> datasets.Simulation.true_effect([0, 0.5])
        array([0., 1.])
        """
        return np.sin(np.pi * np.asarray(x1, dtype=float))


def make_correlated(
    n_rows: int = 500, *, correlation: float = 0.0, interaction: float = 0.0, noise: float = 0.3, random_state: int = 0
) -> Simulation:
    """Draw correlated features and an outcome with a known effect.

    The underlying draws depend only on ``random_state``, so the data changes smoothly with the other parameters.

    Parameters
    ----------
    n_rows : int
        From 2 to 25 million.
    correlation : float
        Pearson's correlation of ``x1`` and ``x2``, from −1 to 1.
    interaction : float
        The coefficient of ``x1·x3``.
    noise : float
        The standard deviation of the Gaussian noise in ``y``.
    random_state : int

    Returns
    -------
    Simulation

    See Also
    --------
    SimulatorWidget : A widget with sliders for these parameters.

    Examples
    --------
    >>> datasets.make_correlated(100, correlation=0.9).X.shape
    (100, 3)
    """
    if n_rows < 2:
        raise ValueError(f"n_rows must be at least 2; got {n_rows}.")
    validate_size(n_rows, MAX_ROW_COUNT, "The table", "rows", "Pass a smaller n_rows.")
    if not -1 <= correlation <= 1:
        raise ValueError(f"correlation must be between -1 and 1; got {correlation}.")
    if noise < 0:
        raise ValueError(f"noise is a standard deviation, so it must be 0 or more; got {noise}.")
    z1, z2, z3, standard_noise = np.random.default_rng(random_state).standard_normal((n_rows, 4)).T
    # Normal variables with this correlation map to uniform variables with the requested ``correlation``.
    normal_correlation = 2 * np.sin(np.pi * correlation / 6)
    z2 = normal_correlation * z1 + np.sqrt(max(1 - normal_correlation**2, 0)) * z2
    X = pd.DataFrame(2 * ndtr(np.column_stack([z1, z2, z3])) - 1, columns=["x1", "x2", "x3"])
    noise_free_y = Simulation(X, pd.Series(dtype=float), interaction).function(X)
    return Simulation(X, pd.Series(noise_free_y + noise * standard_noise, name="y"), interaction)
