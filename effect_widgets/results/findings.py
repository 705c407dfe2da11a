"""The suspected faults of a model, as records and as the frame of ``Explainer.diagnose_model``."""

from collections.abc import Hashable, Sequence
from html import escape
from typing import ClassVar, Literal, NamedTuple

import pandas as pd

from effect_widgets.results.noted_frame import NotedFrame

type FindingKind = Literal["leakage", "identifier", "sentinel", "misfit", "dependency", "extrapolation", "reversal"]
type _Interval = tuple[Hashable, Hashable]

_COLUMN_DTYPES = {"kind": str, "feature": object, "x": object, "size": float, "message": str}


class Finding(NamedTuple):
    """One suspected fault. It is a record of the frame that ``Explainer.diagnose_model`` returns."""

    kind: FindingKind
    feature: Hashable
    x: Hashable
    """A value of ``feature`` in its original units, NaN for its missing point, or None for the feature as a whole."""
    size: float
    """A non-negative amount in the output's units, which ``message`` explains."""
    message: str
    interval: _Interval | None = None
    """The first and last value of the range that ``message`` quotes, if it has one. It is no column of the frame."""


class FindingsFrame(NotedFrame):
    """A frame of findings that displays whole messages, or if it is empty only its note."""

    _metadata: ClassVar[list[str]] = ["finding_intervals"]
    finding_intervals: dict[tuple[FindingKind, Hashable], _Interval]
    """The interval of each kind and feature that has one. ``attrs`` must remain JSON, for ``to_parquet``."""

    def __repr__(self) -> str:
        if self.empty:
            return str(self.attrs.get("note", ""))
        with pd.option_context("display.max_colwidth", None, "display.max_columns", None):
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        if self.empty:
            return f"<p>{escape(repr(self))}</p>"
        with pd.option_context("display.max_colwidth", None):
            return super()._repr_html_()


def build_findings_frame(findings: Sequence[Finding], note: str) -> pd.DataFrame:
    """Build the frame of ``findings``. Its column ``x`` holds objects, so None and NaN remain distinct."""
    columns = {
        name: pd.Series([getattr(finding, name) for finding in findings], dtype=dtype)
        for name, dtype in _COLUMN_DTYPES.items()
    }
    frame = FindingsFrame(columns)
    frame.attrs["note"] = note
    frame.finding_intervals = {
        (finding.kind, finding.feature): finding.interval for finding in findings if finding.interval
    }
    return frame


def read_findings(frame: pd.DataFrame) -> list[Finding]:
    """Return the records of a frame from ``Explainer.diagnose_model``, in its order."""
    intervals = getattr(frame, "finding_intervals", {})
    findings = [Finding(*record) for record in frame[list(_COLUMN_DTYPES)].itertuples(index=False, name=None)]
    return [finding._replace(interval=intervals.get((finding.kind, finding.feature))) for finding in findings]
