"""A subgroup of rows with its PDP."""

from dataclasses import dataclass

from effect_widgets._typing import BoolArray
from effect_widgets.results.base import to_read_only
from effect_widgets.results.curves import Curve


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """A group of rows whose curves have a similar shape, or that is defined by another feature.

    Attributes
    ----------
    rule : str
        The condition that selects the rows, such as ``"workingday = no"``.
    mask : ndarray of bool, of shape (rows of X,)
    curve : Curve
        The PDP of those rows.
    index : int
        The index among all the groups, including empty ones; −2 for the remaining categories, −1 for missing values.
    n_rising : int
        The number of leading groups that are increasing ranges of a numeric feature. A plot shades them from low
        to high.
    """

    rule: str
    mask: BoolArray
    curve: Curve
    index: int = 0
    n_rising: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mask", to_read_only(self.mask))

    def __repr__(self) -> str:
        return f"<Region {self.rule}: {self.curve.n_rows:,} rows>"
