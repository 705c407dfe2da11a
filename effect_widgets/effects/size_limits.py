"""The limit on the size of ``Explainer.table``, which is checked before anything is predicted."""

from collections.abc import Sequence

from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.effects.arguments import GridLike
from effect_widgets.validation import validate_size

MAX_TABLE_RECORDS = 15_000_000
"""A table takes 130 to 250 bytes for each record while it is built."""


def validate_table_size(features: Sequence[Feature], method_names: Sequence[str], grid: GridLike, n_rows: int) -> None:
    """Raise ValueError if the curves on ``grid`` would have too many records. Binned curves have few."""
    curve_counts = {"ice": n_rows, "pdp": 1, "cp": 1}
    curve_count = sum(curve_counts.get(name, 0) for name in method_names)
    if not curve_count:
        return
    point_count = sum(len(resolve_grid(feature, grid)) + feature.has_missing for feature in features)
    hint = "Use fewer features, a smaller grid or fewer rows (explainer.sample(n)), or read the matrix ice().values."
    validate_size(curve_count * point_count, MAX_TABLE_RECORDS, "The table", "records", hint)
