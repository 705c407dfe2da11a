"""The base classes of the results, and the fields that they share."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, DecodedValues, FloatArray, IntArray
from effect_widgets.data.features.distribution import FeatureDistribution
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.notes import Note, NoteKind, format_notes
from effect_widgets.validation import validate_size

MAX_FRAME_RECORDS = 50_000_000
"""A frame takes about 50 bytes for each record while it is built."""
DEFAULT_BAND_NOTE = Note(NoteKind.ROW_SAMPLING_BAND)


class ResultFields(TypedDict):
    """The arguments of ``Result`` that depend only on the model's output and the rows."""

    output: Hashable
    output_label: str
    quantity_label: str
    bounds: tuple[float, float]
    rows: IntArray
    row_name: str


class FeatureResultFields(ResultFields):
    """``ResultFields``, and the arguments of ``FeatureResult`` that describe the feature."""

    scale: FeatureEncoding
    data: FeatureDistribution
    structured_notes: tuple[Note, ...]


def to_read_only[T](value: T) -> T:
    """Return a read-only view of ``value`` if it is an ndarray, and otherwise ``value`` itself."""
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """The base class of curves and surfaces.

    Attributes
    ----------
    method : str
        ``"cp"``, ``"ice"``, ``"pdp"``, ``"m_plot"``, ``"ale"``, and so on.
    output : hashable
        The class label or output name.
    output_label : str
        The axis label: the output and its scale.
    bounds : tuple of float
        The range of the output: from 0 to 1 for a probability.
    rows : ndarray of shape (n_rows,)
        The positional indices in X of the rows used.
    row_name : str
        For a single row, its legend text: the index label and any edits.
    notes : tuple of str
        Caveats for the reader, such as omitted rows.
    structured_notes : tuple of Note
        The same notes as data, each with a kind, a severity and fields.
    """

    method: str
    output: Hashable
    output_label: str
    quantity_label: str
    """``output_label`` without its subject, such as "probability", for an axis that several outputs share."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    rows: IntArray
    row_name: str = ""
    structured_notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        fields = vars(self)
        fields.update({name: to_read_only(value) for name, value in fields.items() if isinstance(value, np.ndarray)})

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of each of ``structured_notes``."""
        return tuple(format_notes(self.structured_notes))

    @property
    def n_rows(self) -> int:
        """The number of rows used."""
        return len(self.rows)

    def _format_repr(self, feature_text: str, size_text: str, *details: str) -> str:
        row_text = self.row_name or f"{self.n_rows:,} rows"
        description = ", ".join(filter(None, [self.output_label, size_text, row_text, *details]))
        note_text = "".join(f". {note.format_clause()}" for note in self.structured_notes)
        return f"<{METHOD_SPECS[self.method].label} of {feature_text}: {description}{note_text}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureResult(Result):
    """A result along one feature.

    Attributes
    ----------
    scale : FeatureEncoding
        The feature's kind and range.
    data : FeatureDistribution
        The distribution of the feature's values, for drawing.
    positions : ndarray of shape (G,)
        The grid, encoded as floats by ``scale``.
    slope : bool
        Whether the values are changes per unit of the feature.
    ratio : bool
        Whether the values are ratios to the value at the anchor.
    """

    scale: FeatureEncoding
    data: FeatureDistribution
    positions: FloatArray
    encoded_anchor: float | None = None
    slope: bool = False
    ratio: bool = False

    @property
    def feature(self) -> Hashable:
        """The feature's name."""
        return self.scale.name

    @property
    def grid(self) -> DecodedValues:
        """The grid in the feature's original units, of shape (G,)."""
        return to_read_only(self.scale.decode_values(self.positions))

    @property
    def anchor(self) -> Hashable:
        """The feature value at which the curve is 0, or 1 for a ratio; None if there is no anchor."""
        if self.encoded_anchor is None:
            return None
        return self.scale.decode_value(self.encoded_anchor)

    def _build_frame(
        self,
        grid_indices: IntArray | slice,
        leading_columns: Mapping[str, np.ndarray],
        value_columns: Mapping[str, np.ndarray | None],
        copy: bool = True,
    ) -> pd.DataFrame:
        """Build a frame of ``leading_columns``, ``grid[grid_indices]`` and the ``value_columns`` that are not None."""
        trailing_columns = {name: values for name, values in value_columns.items() if values is not None}
        grid_name = self.feature
        if grid_name in leading_columns or grid_name in trailing_columns:
            grid_name = f"{grid_name} (feature)"
        grid_column = (grid_name, self.grid[grid_indices])
        return pd.DataFrame(dict([*leading_columns.items(), grid_column, *trailing_columns.items()]), copy=copy)

    def _validate_frame_size(self) -> None:
        """Raise ValueError if a frame with one record for each row and grid point would be too large."""
        hint = "Read the matrix in values instead, or use a smaller grid or fewer rows (explainer.sample(n))."
        validate_size(self.n_rows * len(self.positions), MAX_FRAME_RECORDS, "The frame", "records", hint)

    def _build_long_frame(self, column_name: str, values: FloatArray | BoolArray) -> pd.DataFrame:
        """Build a frame with one record for each element of ``values``, of shape (rows, G)."""
        self._validate_frame_size()
        point_count = len(self.positions)
        leading_columns = {}
        if self.n_rows:  # A custom row has no index in X.
            leading_columns["row"] = np.repeat(self.rows, point_count)
        grid_indices = np.tile(np.arange(point_count), len(values))
        return self._build_frame(grid_indices, leading_columns, {column_name: values.flatten()}, copy=False)

    def __repr__(self) -> str:
        details = []
        if self.encoded_anchor is not None:
            details.append(f"centered at {self.scale.format_value(self.encoded_anchor)}")
        if self.slope:
            details.append("slopes")
        elif self.ratio:
            details.append("ratios")
        return self._format_repr(repr(self.feature), f"{len(self.positions)} points", *details)
