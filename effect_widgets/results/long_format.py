"""Curves in long format, for both ``Explainer.table`` and the widget's CSV export."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.features.grids import Bins, find_nearest_grid_indices
from effect_widgets.data.tables.table import Table
from effect_widgets.results import Curve, Curves, Profile
from effect_widgets.results.band_column import build_band_column

_COLUMN_ORDER = (
    "feature",
    "method",
    "x",
    "value",
    "lower",
    "upper",
    "rows",
    "exposure",
    "bin_start",
    "bin_stop",
    "spread",
    "band",
    "row",
)
_OPTIONAL_COLUMNS = frozenset({"exposure", "bin_start", "bin_stop", "spread", "row"})


def _find_point_indices(curve: Curve, encoded_values: FloatArray) -> IntArray:
    """Return the point of ``curve`` for each value: that of its bin or category, or on a grid the nearest.

    A value outside the grid maps to -1.
    """
    if curve.encoded_edges is not None:
        bins = Bins(curve.encoded_edges, has_intervals=True, right_open_count=curve.right_open_count)
        # If the points are the edges, there is one more than there are bins, and a bin maps to its upper edge.
        point_offset = len(curve.positions) - bins.bin_count
        return bins.find_bin_indices(encoded_values) + point_offset
    point_indices = find_nearest_grid_indices(curve.positions, encoded_values, curve.scale.is_categorical)
    is_in_range = (encoded_values >= curve.positions.min()) & (encoded_values <= curve.positions.max())
    return np.where(is_in_range, point_indices, -1)


def _compute_point_totals(curve: Curve, table: Table) -> dict[str, np.ndarray]:
    """Compute the columns ``rows`` and, if applicable, ``exposure``: totals for each point and any "missing" point."""
    row_indices = curve.rows
    if curve.gap_rows is not None:
        row_indices = np.r_[row_indices, curve.gap_rows]
    row_indices = row_indices[table.get_row_weights(row_indices) > 0]
    encoded_values = table.get_binning_feature(curve.feature).encoded_values[row_indices]
    point_count = len(curve.positions)
    point_indices = np.where(np.isnan(encoded_values), point_count, _find_point_indices(curve, encoded_values))

    # bincount rejects negative indices, so bucket 0 collects the rows that belong to no point.
    bucket_indices = point_indices + 1
    bucket_count = point_count + 2
    totals: dict[str, np.ndarray] = {"rows": np.bincount(bucket_indices, minlength=bucket_count)}
    if table.exposure is not None:
        exposure = table.exposure
        if table.frequency_weights is not None:
            exposure = exposure * table.frequency_weights
        totals["exposure"] = np.bincount(bucket_indices, exposure[row_indices], bucket_count)
    record_count = point_count + (curve.missing is not None)
    return {name: column[1 : 1 + record_count] for name, column in totals.items()}


def _add_bin_limits(frame: pd.DataFrame, curve: Curve) -> pd.DataFrame:
    """Add ``bin_start`` and ``bin_stop`` if each point of ``curve`` represents an interval."""
    edges = curve.edges
    if edges is None or len(edges) <= len(frame):
        return frame
    return frame.assign(bin_start=np.array(list(edges[:-1]), object), bin_stop=np.array(list(edges[1:]), object))


def _append_missing_records(frame: pd.DataFrame, result: Curve | Curves | Profile) -> pd.DataFrame:
    if result.missing is None:
        return frame
    if isinstance(result, Curves):
        row_column = {"row": result.rows}
    else:
        row_column = {}
    missing_records = pd.DataFrame({**row_column, "value": np.atleast_1d(result.missing)})
    return pd.concat([frame, missing_records], ignore_index=True)


def to_long_frame(result: Curve | Curves | Profile, table: Table) -> pd.DataFrame:
    """Convert ``result`` to one record for each point, followed by any "missing" point with NaN as ``x``."""
    frame = result.to_frame()
    grid_column = frame.columns[1 if isinstance(result, Curves) else 0]
    frame = frame.rename(columns={grid_column: "x"}).astype({"x": object})
    if isinstance(result, Curve):
        frame = _add_bin_limits(frame, result)
    frame = _append_missing_records(frame, result)
    if isinstance(result, Curve):
        frame = frame.assign(**_compute_point_totals(result, table))
        if result.missing is not None:
            frame["band"] = build_band_column(result.band, len(frame))
    if isinstance(result, Profile) and result.n_rows:
        frame["row"] = result.rows[0]
    feature_names = np.empty(len(frame), dtype=object)
    feature_names.fill(result.feature)  # Unlike assignment, fill does not unpack a name that is a tuple.
    return frame.assign(feature=feature_names, method=result.method)


def concatenate_long_frames(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate ``frames``, with the columns in ``_COLUMN_ORDER``, followed by any others."""
    frames = list(frames)
    if frames:
        combined = pd.concat(frames, ignore_index=True)
    else:
        combined = pd.DataFrame()
    standard_columns = [name for name in _COLUMN_ORDER if name in combined or name not in _OPTIONAL_COLUMNS]
    extra_columns = [name for name in combined if name not in _COLUMN_ORDER]
    combined = combined.reindex(columns=[*standard_columns, *extra_columns])
    # A nullable dtype keeps integer columns with missing values from becoming floats.
    nullable_dtypes = {name: "Int64" for name in ("rows", "row") if name in combined and combined[name].isna().any()}
    combined["band"] = combined["band"].astype("category")
    return combined.astype(nullable_dtypes)
