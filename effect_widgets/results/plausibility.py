"""The plausibility of modified rows, and its consequence for a PDP."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, FloatArray
from effect_widgets.data.features.encoding import FeatureEncoding, format_number
from effect_widgets.notes import Note
from effect_widgets.results.base import FeatureResult
from effect_widgets.results.curves import Curve


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plausibility(FeatureResult):
    """The plausibility of each grid value, given each row's other features.

    Attributes
    ----------
    values : ndarray of bool, of shape (n_rows, G)
    own : ndarray of bool, of shape (n_rows,)
        The plausibility of each row's actual value; True where it is missing.
    unrealistic : ndarray of shape (G,)
        At each grid value, the weighted fraction of the rows averaged by the PDP that are unrealistic.
    companions : tuple
        The features that are correlated with this one, strongest first.
    related : tuple
        All the other features, by decreasing association with this one.
    warning : str or None
        A sentence that names the correlated features, if the PDP is computed from many unrealistic rows.
        ``Explainer.verdict`` tests whether that affects the PDP.
    """

    values: BoolArray
    own: BoolArray
    unrealistic: FloatArray
    companions: tuple[Hashable, ...]
    related: tuple[Hashable, ...]
    warning: str | None
    dependency_note: Note | None = None
    """The note that ``warning`` is formatted from, if the feature has an exact dependency on other columns."""
    missing: None = None

    def to_frame(self) -> pd.DataFrame:
        """Return ``row``, the feature and ``plausible`` as columns, with one record for each row and grid point.

        See Also
        --------
        Explainer.plausible : The method that returns this result.

        Examples
        --------
        >>> explainer = Explainer(lambda X: X[:, 0], np.eye(3))
        >>> list(explainer.plausible(0).to_frame())
        ['row', 0, 'plausible']
        """
        return self._build_long_frame("plausible", self.values)


@dataclass(frozen=True)
class Departure:
    """The interval of a feature over which its PDP differs most from the effect in realistic rows.

    Attributes
    ----------
    start, stop : hashable
        Two values of the feature.
    pdp, realistic : float
        The change from ``start`` to ``stop``: in the PDP, and in rows that stay near the data.
    by_ale : bool
        Whether ``realistic`` is computed by ALE, with the widget's default bins. For a feature with two values, it is
        the mean over the most realistic rows instead.
    """

    start: Hashable
    stop: Hashable
    pdp: float
    realistic: float
    by_ale: bool


@dataclass(frozen=True, repr=False)
class Verdict:
    """A test of whether the unrealistic rows that a feature's PDP is computed from change its shape.

    Attributes
    ----------
    feature : hashable
    status : {"sound", "harmless", "unclear", "misleading", "tied"}
        Respectively: few of the rows are unrealistic; many are, with no material effect; the effect may be sampling
        noise; the effect is material; the feature has an exact dependency on other columns.
    message : str
        The status as text, with the location and size of the largest difference.
    unrealistic : float
        The fraction of the PDP's modified rows that are unlike the data.
    n_rows : int
        The number of rows used in the comparison.
    departure : Departure or None
        None if no comparison was needed.
    """

    feature: Hashable
    status: Literal["sound", "harmless", "unclear", "misleading", "tied"]
    message: str
    unrealistic: float
    n_rows: int
    departure: Departure | None = None
    dependency_note: Note | None = None
    """The note that ``message`` is formatted from, if ``status`` is "tied"."""

    @property
    def misleads(self) -> bool:
        """Whether the user should act on the verdict. If so, the widget displays it as a warning."""
        return self.status in ("misleading", "tied")

    def __repr__(self) -> str:
        return f"<Verdict on {self.feature!r}: {self.status}. {self.message}>"


def read_curve_change(curve: Curve, encoded_start: float, encoded_stop: float) -> float:
    """Return the change between two values along the line that is drawn for ``curve``."""
    order = np.argsort(curve.positions)
    start_value, stop_value = np.interp([encoded_start, encoded_stop], curve.positions[order], curve.values[order])
    return float(stop_value - start_value)


def format_departure(departure: Departure, encoding: FeatureEncoding, is_material: bool) -> str:
    """State both changes, with enough digits to resolve their difference. Return "" if both are 0."""
    start = encoding.format_value(encoding.encode_value(departure.start))
    stop = encoding.format_value(encoding.encode_value(departure.stop))
    interval = f"{encoding.name} = {start} to {stop}"
    span = _compute_display_span(departure)
    pdp_change = _format_change(departure.pdp, span)
    realistic_change = _format_change(departure.realistic, span)
    reference = "ALE" if departure.by_ale else "its most realistic rows"
    if pdp_change == realistic_change == "0":
        return ""
    if pdp_change == realistic_change:
        return f"The PDP and {reference} agree: from {interval} both change by {pdp_change}."
    if is_material:
        qualifier = ", which keeps near the data," if departure.by_ale else ""
        return (
            f"From {interval} the PDP changes by about {pdp_change}, but {reference}{qualifier} by {realistic_change}."
        )
    return (
        f"From {interval} the PDP changes by {pdp_change} and {reference} by {realistic_change}, "
        f"a difference of {format_departure_size(departure)}."
    )


def format_departure_size(departure: Departure) -> str:
    """Format the difference between the two changes as they are displayed, so that the three numbers add up."""
    span = _compute_display_span(departure)
    decimal_count = max(3 - math.floor(math.log10(span)), 0)
    return format_number(abs(round(departure.pdp, decimal_count) - round(departure.realistic, decimal_count)), span)


def _compute_display_span(departure: Departure) -> float:
    """Return the ``span`` that gives the difference two significant digits, and a change at most four."""
    span = max(100 * abs(departure.pdp - departure.realistic), abs(departure.pdp))
    return span if 0 < span < math.inf else 1.0


def _format_change(change: float, span: float) -> str:
    """Format ``change`` with its sign, to about four significant digits of ``span``."""
    text = format_number(change, span)
    return f"+{text}" if change > 0 and text != "0" else text
