"""The roles that a result can have in a view. A role fixes the type of its results."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from effect_widgets._typing import FloatArray
from effect_widgets.methods import SELECTABLE_METHODS
from effect_widgets.results import Curve, Curves, Plausibility, Profile, Region, Summary, Surface, Verdict


@dataclass(frozen=True, eq=False)
class Role[T]:
    """The purpose of a result of type ``T``. Several results can share a role under different keys.

    Each role is a constant of this module, and is compared by identity.
    """

    name: str


@dataclass(frozen=True)
class OutputKey:
    """The key of a result for another output than the selected one, whose result has ``base_key`` itself."""

    output_name: Hashable
    base_key: Hashable

    def __str__(self) -> str:
        return str(self.output_name)


@dataclass(frozen=True)
class ModelKey:
    """The key of a result in a tile that has a curve for each of several models."""

    model_name: Hashable
    feature_name: Hashable


type ResultKey = tuple[Role[object], Hashable]

# Keyed by model name.
ICE = Role[Curves]("ice")
AVERAGES = {name: Role[Curve](name) for name in (*SELECTABLE_METHODS, "observed") if name not in ("cp", "ice")}
"""A role for each curve that averages over rows, by method name."""
SURFACE = Role[Surface]("surface")
PROFILE = Role[Profile]("cp")
"""The selected row's curve. In the overview it has the key of a ``SUMMARY``."""
FINDINGS = Role[pd.DataFrame]("findings")
COMPARISON = Role[pd.DataFrame]("comparison")
"""How far this model's effects are from those of the selected model."""

# Keyed by row index.
PINNED_PROFILE = Role[Profile]("pinned")
ROW_PLAUSIBILITY = Role[Plausibility]("row_plausible")
"""The key is ``WHAT_IF`` for the edited row, and a feature name in the overview."""

# Keyed by feature name, or in an overview of several models by ``ModelKey``.
SUMMARY = Role[Summary]("summary")
DISAGREEMENT = Role[pd.DataFrame]("disagreement")
CORRELATED_SUMMARY = Role[Summary]("correlated_summary")
"""The effect of a feature that is correlated with the selected one."""

# Keyed by the ``ResultKey`` of the curve that is read.
READING = Role[Curve | Profile]("reading")
"""A curve evaluated at the reading point alone."""

# Without a key.
WHAT_IF = Role[Profile]("what_if")
PREDICTIONS = Role[FloatArray]("predictions")
GROUPS = Role[list[Region]]("groups")
CONTRAST = Role[pd.DataFrame]("contrast")
CROSSINGS = Role[pd.DataFrame]("crossings")
SENSITIVITY = Role[pd.DataFrame]("sensitivity")
RANKING = Role[pd.DataFrame]("ranking")
"""The features to color by, or in the pairs view the interactions."""
PLAUSIBILITY = Role[Plausibility]("plausible")
VERDICT = Role[Verdict]("verdict")
READING_PLAUSIBILITY = Role[Plausibility]("why")
"""The plausibility of every row at the reading point."""
REFERENCE_PREDICTIONS = Role[FloatArray]("reference_predictions")
"""The predictions whose spread ``CORRELATED_SUMMARY`` is compared with."""
