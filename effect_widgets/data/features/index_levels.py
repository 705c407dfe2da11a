"""The named levels of X's index, as features by which rows can be binned or grouped."""

import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.notes import FixedReason


def find_level_index(index_labels: pd.Index, name: object) -> int | None:
    """Return the index of the level ``name``, or None if there is none. ``name`` need not be hashable."""
    level_indices = {level_name: index for index, level_name in enumerate(index_labels.names) if level_name is not None}
    try:
        return level_indices.get(name)
    except TypeError:
        return None


def is_time_index(labels: pd.Index) -> bool:
    """Return whether ``labels`` are dates or periods, including the ``date`` objects that ``Series.dt.date`` gives."""
    return labels.dtype.kind == "M" or labels.inferred_type in ("date", "datetime", "period")


def get_level_values(index_labels: pd.Index, level_index: int) -> pd.Series:
    """Return one level of the index as a column. A period is represented by its start."""
    # Public methods take an integer as a level's name if there is such a name, so the names are removed.
    values = index_labels.set_names([None] * index_labels.nlevels).get_level_values(level_index)
    if isinstance(values, pd.PeriodIndex):
        values = values.to_timestamp()
    return values.to_series().reset_index(drop=True)


def create_level_feature(index_labels: pd.Index, level_index: int, weights: FloatArray | None) -> Feature:
    """Create the feature for a level. Its ``column_index`` is negative, since it is not a column."""
    values = get_level_values(index_labels, level_index)
    feature = Feature(index_labels.names[level_index], -1 - level_index, values, weights, is_categorical=False)
    if feature.fixed_reason and "categorical=" in feature.fixed_reason.hint:
        # That option names only columns.
        feature.fixed_reason = FixedReason(feature.fixed_reason.cause, "index X by numbers, dates or categories")
    return feature
