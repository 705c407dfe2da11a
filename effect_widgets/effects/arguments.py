"""The types of the arguments of ``Explainer``'s methods, and their parsing and validation."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import BinOptions, resolve_grid
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.curves.ice import FeatureSweep
from effect_widgets.effects.curves.ratios import validate_ratio_anchor
from effect_widgets.effects.curves.slopes import validate_has_slopes
from effect_widgets.effects.scope import ExplainerScope
from effect_widgets.prediction.predictor import ModelOptions
from effect_widgets.validation import coerce_to_tuple, is_integer, validate_choice

type FeatureNames = Hashable | Iterable[Hashable]
"""One feature name or several. Where it is optional, None selects all features."""
type GridLike = int | str | Iterable[Hashable] | None
"""A number of points, ``"quantile"``, the feature values themselves, or None for the default grid."""
type BinsLike = int | Iterable[Hashable]
"""A number of bins, their edges, or a list of categories."""
type RowLike = int | np.integer | Mapping[Hashable, object] | pd.Series | NativeTable
"""A positional index in X, or the values of one row."""
type RowEdits = Mapping[Hashable, object]
"""New values for some features of a row, by feature name."""


class FeaturePair(NamedTuple):
    """Two features, each with its unparsed ``grid`` or ``bins`` argument."""

    features: tuple[Feature, Feature]
    resolutions: tuple[object, ...]

    def resolve_grids(self) -> tuple[FloatArray, FloatArray]:
        return resolve_grid(self.features[0], self.resolutions[0]), resolve_grid(self.features[1], self.resolutions[1])

    def create_bin_options(self, min_rows: int) -> tuple[BinOptions, BinOptions]:
        return BinOptions(self.resolutions[0], min_rows), BinOptions(self.resolutions[1], min_rows)


def validate_model_options(options: ModelOptions) -> None:
    if not callable(options.response):
        validate_choice("response", options.response, ("auto", "link"))
    validate_choice("engine", options.engine, ("auto", "generic"))
    if options.n_jobs is not None and (not is_integer(options.n_jobs) or options.n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, -1 for all cores, or None; got {options.n_jobs!r}.")


def resolve_anchor(feature: Feature, anchor: Hashable, ratio: bool) -> float | None:
    """Return the encoded ``anchor``, which ``ratio`` requires."""
    encoded_anchor = feature.encoding.encode_finite_value(anchor)
    validate_ratio_anchor(ratio, anchor)
    return encoded_anchor


def resolve_sweep(
    table: Table, feature_name: Hashable, grid: object, anchor: Hashable, slopes: bool, ratio: bool
) -> FeatureSweep:
    """Parse the arguments of a method that varies one feature along a grid. With ``slopes``, ``anchor`` is ignored."""
    feature = table.get_feature(feature_name)
    if slopes:
        anchor = None
    validate_ratio_anchor(ratio, anchor)
    if slopes:
        validate_has_slopes(feature)
    encoded_grid = resolve_grid(feature, grid)
    return FeatureSweep(feature, encoded_grid, feature.encoding.encode_finite_value(anchor), slopes, ratio)


def resolve_feature_pair(
    table: Table, feature_names: object, resolution: object, anchor: Hashable, slopes: bool = False
) -> FeaturePair | None:
    """Parse ``feature_names`` as a pair of features, or return None if it names a single feature.

    ``resolution`` is the argument ``grid`` or ``bins``: one value for both features, or one for each.
    """
    if table.has_name(feature_names) or not isinstance(feature_names, tuple | list):
        return None
    if len(feature_names) != 2 or feature_names[0] == feature_names[1]:
        raise ValueError(f"feature must be one feature or two different ones; got {feature_names!r}.")
    if anchor is not None:
        raise ValueError("A pair of features cannot be centered. Use anchor=None.")
    if slopes:
        raise ValueError("A pair of features has no slopes. Use slopes=True with each feature separately.")
    resolutions = _split_resolution(resolution)
    feature_a = table.get_feature(feature_names[0])
    feature_b = table.get_feature(feature_names[1])
    if feature_a.has_common_columns(feature_b):
        raise ValueError(
            f"{feature_a.name!r} and {feature_b.name!r} set the same column. Pair one of them with another feature."
        )
    return FeaturePair((feature_a, feature_b), resolutions)


def _split_resolution(resolution: object) -> tuple[object, ...]:
    if isinstance(resolution, str) or not np.iterable(resolution):
        return resolution, resolution
    resolutions = tuple(resolution)
    if len(resolutions) != 2:
        raise ValueError(
            "For a pair of features, grid or bins must be one size for both, or two sizes or arrays; "
            f"got {len(resolutions)}."
        )
    return resolutions


def resolve_ice_rows(scope: ExplainerScope, rows: object) -> tuple[IntArray, IntArray]:
    """Return the row indices of ``scope`` that ``rows`` selects, or all for None: sorted, and in seeded order."""
    row_indices = scope.segment.sample_row_indices(scope.n_rows)
    shuffled_row_indices = scope.segment.shuffled_row_indices[: scope.n_rows]
    if rows is not None:
        is_selected = np.isin(shuffled_row_indices, scope.table.resolve_row_indices(rows, "rows"))
        shuffled_row_indices = shuffled_row_indices[is_selected]
        row_indices = np.sort(shuffled_row_indices)
    if not len(row_indices):
        raise ValueError("rows selects none of this explainer's rows. Select at least one, or omit rows.")
    return row_indices, shuffled_row_indices


def resolve_method_names(methods: object, valid_names: Sequence[str], row: object) -> list[str]:
    """Parse the argument ``methods`` of ``Explainer.table`` into distinct names, in their original order."""
    unique_methods = dict.fromkeys(coerce_to_tuple("methods", methods))
    method_names = [validate_choice("method", method, valid_names) for method in unique_methods]
    if not method_names or ("cp" in method_names and row is None):
        raise ValueError("methods must name at least one method, and 'cp' needs a row, as in row=0.")
    return method_names
