"""Curves along one feature: for one row, for every row, and averaged over rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd

from effect_widgets._typing import DecodedValues, FloatArray, IntArray
from effect_widgets.notes import Note
from effect_widgets.results.band_column import build_band_column
from effect_widgets.results.base import DEFAULT_BAND_NOTE, FeatureResult, to_read_only


@final
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(FeatureResult):
    """One row's Ceteris Paribus curve.

    Attributes
    ----------
    values : ndarray of shape (G,)
    prediction : float
        The curve's value at ``own_value``: the row's prediction, minus the prediction at the anchor if there is one.
    predicted : float
        The model's prediction for the row, regardless of the anchor.
    observed : float, label or None
        The row's value of y, if there is one.
    missing : float or None
        The curve's value with the feature missing; None if the column has no missing values.
    """

    values: FloatArray
    encoded_own_value: float
    prediction: float
    predicted: float
    short_row_name: str
    """``row_name`` without an article, for a legend entry."""
    observed: Hashable = None
    missing: float | None = None

    @property
    def own_value(self) -> Hashable:
        """The feature's value in the row, or None if it is missing."""
        return self.scale.decode_value(self.encoded_own_value)

    def to_frame(self) -> pd.DataFrame:
        """Return the feature and ``value`` as columns, with one record for each grid point.

        See Also
        --------
        Explainer.ceteris_paribus : The method that returns this result.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> list(explainer.ceteris_paribus(0, row=1).to_frame())
        [0, 'value']
        """
        return self._build_frame(slice(None), {}, {"value": self.values})


@final
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curves(FeatureResult):
    """A curve for every row: ICE.

    Attributes
    ----------
    missing : ndarray of shape (n_rows,) or None
        Each curve's value with the feature missing; None if the column has no missing values.
    """

    uncentered_values: FloatArray
    anchor_offsets: FloatArray | None = None
    shuffled: IntArray | None = None
    """A seeded permutation of ``rows``. A plot that samples the curves draws a prefix of it."""
    missing: FloatArray | None = None

    @cached_property
    def values(self) -> FloatArray:
        """The curves, of shape (n_rows, G), in X's row order."""
        return to_read_only(self.take(slice(None)))

    def take(self, places: IntArray | slice) -> FloatArray:
        """Return ``values[places]`` without materializing all of ``values``.

        Parameters
        ----------
        places : array of int, or slice
            Indices into ``rows``.

        See Also
        --------
        Explainer.ice : The method that returns this result.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> explainer.ice(0).take(slice(1))
        array([[0., 1.]])
        """
        block = self.uncentered_values[places]
        if self.anchor_offsets is None:
            return block
        return block - self.anchor_offsets[places, None]

    def to_frame(self) -> pd.DataFrame:
        """Return ``row``, the feature and ``value`` as columns, with one record for each row and grid point.

        See Also
        --------
        Explainer.ice : The method that returns this result.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> list(explainer.ice(0).to_frame())
        ['row', 0, 'value']
        """
        self._validate_frame_size()  # Centering ``values`` copies the matrix.
        return self._build_long_frame("value", self.values)


@final
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(FeatureResult):
    """An average over rows: a PDP, M-plot, ALE, observed mean, mean residual or ALE's local effects.

    Attributes
    ----------
    values, lower, upper : ndarray of shape (G,)
        The curve and its pointwise band.
    band : str
        The uncertainty that the band covers: that of a statsmodels fit's parameters, of refits, of a list of models,
        or else the sampling of rows or of their groups.
    missing : float or None
        The curve's value with the feature missing; None if the column has no missing values.
    counts : ndarray or None
        The number of rows in each bin.
    right_open_count : int
        The number of leading bins that exclude their right edge, because each holds only a suspected missing code.
    spread : ndarray of shape (G,) or None
        For local effects, their standard deviation among the rows of each bin.
    left_out : int
        The number of rows that are in no bin. For observed means and residuals, it includes those without a finite y.
    gap_rows : ndarray or None
        For a binned curve, the positional indices in X of the rows with the feature missing.
    mean_prediction : float or None
        For ALE, the offset that aligns it with uncentered curves: the mean prediction of the rows in its bins.
    """

    values: FloatArray
    lower: FloatArray
    upper: FloatArray
    band_note: Note = DEFAULT_BAND_NOTE
    missing: float | None = None
    counts: IntArray | None = None
    encoded_edges: FloatArray | None = None
    right_open_count: int = 0
    spread: FloatArray | None = None
    left_out: int = 0
    gap_rows: IntArray | None = None
    mean_prediction: float | None = None

    def __post_init__(self) -> None:
        vars(self).update(lower=self._clip_to_bounds(self.lower), upper=self._clip_to_bounds(self.upper))
        super().__post_init__()

    def _clip_to_bounds(self, values: FloatArray) -> FloatArray:
        """Clip ``values`` to ``bounds``, unless the curve is a difference, to which the bounds do not apply."""
        is_difference = self.slope or self.encoded_anchor is not None or self.method in ("ale", "residuals")
        if is_difference or self.bounds == (-np.inf, np.inf):
            return values
        return values.clip(*self.bounds)

    @property
    def band(self) -> str:
        """The text of ``band_note``."""
        return self.band_note.format_text()

    @property
    def spread_limits(self) -> tuple[FloatArray, FloatArray] | None:
        """``values`` minus and plus ``spread``, within the range of the output."""
        if self.spread is None:
            return None
        return self._clip_to_bounds(self.values - self.spread), self._clip_to_bounds(self.values + self.spread)

    @property
    def edges(self) -> DecodedValues | None:
        """The bin edges in the feature's units, or None if each distinct value is a bin."""
        if self.encoded_edges is None:
            return None
        return self.scale.decode_values(self.encoded_edges)

    def to_frame(self) -> pd.DataFrame:
        """Return the feature, ``value``, ``lower``, ``upper``, ``rows`` for a binned curve, and ``band`` as columns.

        See Also
        --------
        Explainer.pdp : One of the methods that return this result.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> list(explainer.pdp(0).to_frame())
        [0, 'value', 'lower', 'upper', 'band']
        """
        columns = {"value": self.values, "lower": self.lower, "upper": self.upper, "spread": self.spread}
        row_counts = None
        if self.counts is not None:
            # If the points are bin edges, each count belongs to its bin's upper edge, and the first edge gets 0.
            row_counts = np.r_[0, self.counts][-len(self.values) :]
        band_column = build_band_column(self.band, len(self.values))
        return self._build_frame(slice(None), {}, {**columns, "rows": row_counts, "band": band_column})
