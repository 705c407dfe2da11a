"""The joint effect of two features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd

from effect_widgets._typing import DecodedValues, FloatArray, IntArray
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.notes import Note
from effect_widgets.results.band_column import build_band_column
from effect_widgets.results.base import DEFAULT_BAND_NOTE, Result, to_read_only


@final
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Surface(Result):
    """A two-feature PDP, or a second-order ALE.

    Attributes
    ----------
    values : ndarray of shape (Ga, Gb)
    counts : ndarray
        The number of rows in each cell: nearest to each grid point for a PDP, inside each pair of bins for ALE.
    lower, upper : ndarray of shape (Ga, Gb) or None
        The pointwise band. An ALE has one only from a statsmodels fit, refits or a list of models.
    band : str
        The uncertainty that the band covers; empty if there is no band.
    with_missing : Surface or None
        For a PDP where either feature has missing values: the surface with "missing" appended to its grid.
    """

    scales: tuple[FeatureEncoding, FeatureEncoding]
    positions: tuple[FloatArray, FloatArray]
    values: FloatArray
    counts: IntArray
    lower: FloatArray | None = None
    upper: FloatArray | None = None
    band_note: Note = DEFAULT_BAND_NOTE
    missing: None = None
    with_missing: "Surface | None" = None

    @property
    def band(self) -> str:
        """The text of ``band_note``, if there is a band."""
        if self.lower is None:
            return ""
        return self.band_note.format_text()

    @property
    def feature(self) -> tuple[Hashable, Hashable]:
        """The two features' names."""
        return self.scales[0].name, self.scales[1].name

    @property
    def grid(self) -> tuple[DecodedValues, DecodedValues]:
        """The two grids, in the features' original units."""
        first_grid = self.scales[0].decode_values(self.positions[0])
        second_grid = self.scales[1].decode_values(self.positions[1])
        return to_read_only(first_grid), to_read_only(second_grid)

    def to_frame(self) -> pd.DataFrame:
        """Return both features and ``value`` as columns, with one record for each pair of grid points.

        If there is a band, ``lower``, ``upper`` and ``band`` follow.

        See Also
        --------
        Explainer.pdp : The method that returns this result for a pair of features.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> list(explainer.pdp((0, 1)).to_frame())
        [0, 1, 'value', 'lower', 'upper', 'band']
        """
        value_columns: dict[Hashable, np.ndarray | pd.Categorical] = {"value": self.values.ravel()}
        if self.lower is not None and self.upper is not None:
            value_columns["lower"] = self.lower.ravel()
            value_columns["upper"] = self.upper.ravel()
            value_columns["band"] = build_band_column(self.band, self.values.size)
        names = [f"{name} (feature)" if name in value_columns else name for name in self.feature]
        grid_indices = np.indices(self.values.shape).reshape(2, -1)
        columns = {name: grid[indices] for name, grid, indices in zip(names, self.grid, grid_indices, strict=True)}
        return pd.DataFrame({**columns, **value_columns})

    def __repr__(self) -> str:
        return self._format_repr(repr(self.feature), "{} × {} points".format(*self.values.shape))
