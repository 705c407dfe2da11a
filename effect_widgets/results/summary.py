"""A feature's curve with its importance and heterogeneity."""

from dataclasses import dataclass

from effect_widgets._typing import FloatArray
from effect_widgets.results.curves import Curve


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A summary of a feature's effect, as displayed in a tile of the widget's overview.

    Attributes
    ----------
    curve : Curve
        The PDP or ALE.
    importance : float
        The standard deviation of the curve over the rows' actual values.
    heterogeneity : float
        The root mean square distance of the ICE curves from the PDP, after each is shifted to the PDP's mean.
    scatter : ndarray of shape (G,)
        The same distance at each point of the PDP.
    """

    curve: Curve
    importance: float
    heterogeneity: float
    scatter: FloatArray

    def __repr__(self) -> str:
        scores = f"importance {self.importance:.4g}, heterogeneity {self.heterogeneity:.4g}"
        return f"<Summary of {self.curve.feature!r}: {scores}>"
