"""The interface through which a validator reads the explainers and the other options."""

from collections.abc import Hashable, Mapping
from typing import Protocol

from effect_widgets.data.tables.table import Table
from effect_widgets.explainer import Explainer


class SettingsContext(Protocol):
    """The explainers, and the options that other options are validated against. ``AppState`` implements it."""

    explainers: Mapping[Hashable, Explainer]
    table: Table
    own_outputs: bool

    @property
    def model(self) -> Hashable: ...

    @property
    def output(self) -> Hashable: ...

    @property
    def feature(self) -> Hashable: ...

    @property
    def pinned(self) -> tuple[int, ...]: ...
