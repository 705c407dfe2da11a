"""Formulas for the sine and the cosine of a column, which encode an hour, a month or an angle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.dependencies.column_values import ColumnSample
from effect_widgets.data.dependencies.formulas.formula import Formula

_MIN_DISTINCT_ANGLES = 4
_MAX_RADIUS_ERROR = 0.02
_MAX_ANGLE_ERROR = 0.02


@dataclass(frozen=True)
class _Sinusoid:
    """The function ``sin(frequency * x + phase)``."""

    frequency: float
    phase: float

    def __call__(self, x: FloatArray) -> FloatArray:
        return np.sin(self.frequency * x + self.phase)


def find_unit_circle_pairs(sample: ColumnSample) -> list[list[int]]:
    """Return the pairs of indices into ``sample`` of the columns whose squares sum to 1."""
    values = sample.values
    is_bounded = ~np.any(np.abs(values) > 1 + _MAX_RADIUS_ERROR, axis=1) & np.any(values < 0, axis=1)
    subset = np.flatnonzero(is_bounded & (sample.rounding.distinct_counts > 2))
    if len(subset) < 2:
        return []
    squares = np.nan_to_num(values[subset] ** 2 - 0.5)
    norms = np.sum(squares**2, axis=1)
    squared_errors = (norms[:, None] + norms + 2 * squares @ squares.T) / values.shape[1]
    pairs = subset[np.argwhere(np.triu(squared_errors < _MAX_RADIUS_ERROR**2, 1))]
    return [pair for pair in pairs.tolist() if _is_on_unit_circle(sample.select_columns(pair))]


def _is_on_unit_circle(pair: ColumnSample) -> bool:
    errors = np.abs(np.sum(pair.values**2, axis=0) - 1)
    return not np.any(errors > 2 * pair.tolerances.sum(axis=0))


def find_periodic_formulas(sample: ColumnSample) -> Iterator[Formula]:
    """Yield the formulas for each sine and cosine in ``sample`` whose angle is linear in another column."""
    for pair in find_unit_circle_pairs(sample):
        angles = np.arctan2(*sample.values[pair])
        for source in np.flatnonzero(sample.rounding.distinct_counts >= _MIN_DISTINCT_ANGLES):
            sine = _fit_sinusoid(sample.values[source], angles)
            if sine is None or source in pair:
                continue
            cosine = _Sinusoid(sine.frequency, sine.phase + np.pi / 2)
            source_indices = (int(sample.column_indices[source]),)
            for target_index, function in zip(sample.column_indices[pair].tolist(), (sine, cosine), strict=True):
                yield Formula(target_index, source_indices, function, parameter_count=2)
            break


def _fit_sinusoid(x: FloatArray, angles: FloatArray) -> _Sinusoid | None:
    """Fit ``angles = frequency * x + phase`` modulo 2π, or return None if that does not hold."""
    is_finite = np.isfinite(x + angles)
    distinct_x, first_indices = np.unique(x[is_finite], return_index=True)
    if len(distinct_x) < _MIN_DISTINCT_ANGLES:
        return None
    angles = angles[is_finite][first_indices]
    # The closest values give the frequency, which gives the number of turns between values that are far apart.
    steps = np.diff(distinct_x)
    is_short_step = steps <= np.median(steps)
    rough_frequency = np.diff(np.unwrap(angles))[is_short_step].sum() / steps[is_short_step].sum()
    centered_x = distinct_x - distinct_x.mean()
    angles = np.unwrap(angles - rough_frequency * centered_x) + rough_frequency * centered_x
    frequency = centered_x @ angles / (centered_x @ centered_x)
    if np.abs(frequency * centered_x + angles.mean() - angles).max() > _MAX_ANGLE_ERROR:
        return None
    return _Sinusoid(float(frequency), float(angles.mean() - frequency * distinct_x.mean()))
