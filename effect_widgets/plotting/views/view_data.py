"""The data that a view is drawn from."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from typing import NamedTuple, cast

from effect_widgets.data.tables.table import Table
from effect_widgets.notes import Note
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import ResultKey, Role
from effect_widgets.results import Curve, Profile, Result
from effect_widgets.settings import OpenedTile, Settings

_AVERAGE_ROLES = frozenset(roles.AVERAGES.values())
_CURVE_ROLES: dict[str, Role[Result]] = {"cp": roles.PROFILE, "ice": roles.ICE, **roles.AVERAGES}

REFIT_BAND = Role[None]("refit_band")
"""The role of a failure that leaves a curve with its default band. Its key is that of the curve's series."""


class CallFailure(NamedTuple):
    """The error of a planned call."""

    error: Exception
    is_final: bool
    """False on an interim sample, where the error may come from the rows that the sample lacks."""


@dataclass(frozen=True, eq=False)
class ViewData:
    """Frozen settings, and those results of their plan that have been computed so far."""

    settings: Settings
    table: Table
    row_counts_by_model: dict[Hashable, int]
    sample_size: int
    """The number of rows that the averages are computed from, for any model that has as many."""
    results: Mapping[ResultKey, object]
    """In the order of the plan. The ``get_`` methods read them with their types."""
    has_pending_refits: bool = False
    failures: Mapping[ResultKey, CallFailure] = field(default_factory=dict)
    """The failed calls whose results would be displayed. They have no entry in ``results``."""
    empty_profile: Profile | None = None
    """The selected row without a curve, if the effect view's call for that curve has failed."""
    planned_keys: Sequence[ResultKey] = ()
    """The keys of ``results`` and of the failed calls. Styles follow these, so that a failure changes no color."""
    notes: tuple[Note, ...] = ()
    """Notes about the view as a whole."""
    pending_keys: Sequence[ResultKey] = ()
    """The keys of the planned calls that have yet to run."""
    version_tokens: Mapping[Hashable, object] = field(default_factory=dict)
    """The version of each model that the results are computed from. It is empty outside a widget."""

    @property
    def selected_profile(self) -> Profile:
        """The selected row's profile in the effect view. Its values are NaN if its call has failed."""
        return self.empty_profile or self.get_required_result(roles.PROFILE, self.settings.model)

    @property
    def has_segments(self) -> bool:
        """Whether any model covers only part of the table."""
        return min(self.row_counts_by_model.values()) < self.table.n_rows

    @property
    def draws_several_models(self) -> bool:
        """Whether color represents the models or segments."""
        return len(self.row_counts_by_model) > 1 and not self.settings.show_all_outputs

    @property
    def opened_tile(self) -> OpenedTile | None:
        """``settings.opened_tile``, if it holds for this feature and output, and these versions of the models."""
        tile = self.settings.opened_tile
        if tile is None or (tile.feature, tile.output) != (self.settings.feature, self.settings.output):
            return None
        return tile if tile.version_tokens == self.version_tokens else None

    def get_result[T](self, role: Role[T], key: Hashable = None) -> T | None:
        """Return the result with this ``role`` and ``key``, or None if it is not planned, is pending or has failed."""
        return cast("T | None", self.results.get((role, key)))

    def get_error(self, role: Role[object], key: Hashable = None) -> Exception | None:
        """Return the error of the call with this ``role`` and ``key``, unless more rows may yet avoid it."""
        failure = self.failures.get((role, key))
        return failure.error if failure and failure.is_final else None

    def list_planned_keys(self, role: Role[object]) -> list[Hashable]:
        """List the keys of the calls with this ``role``, whether they have succeeded or failed."""
        return [key for other_role, key in self.planned_keys if other_role == role]

    def get_required_result[T](self, role: Role[T], key: Hashable = None) -> T:
        """Return a result that the plan computes before the first draw, or raise ``KeyError``."""
        return cast("T", self.results[role, key])

    def get_results_by_key[T](self, role: Role[T]) -> dict[Hashable, T]:
        """Return all the results with this ``role``."""
        return {key: cast("T", result) for (other_role, key), result in self.results.items() if other_role == role}

    def get_averages(self) -> dict[ResultKey, Curve]:
        """Return the curves of every role in ``roles.AVERAGES``, for every model."""
        return {key: cast("Curve", result) for key, result in self.results.items() if key[0] in _AVERAGE_ROLES}

    def replace_averages(self, averages: Mapping[ResultKey, Curve | None]) -> "ViewData":
        """Return a copy with ``averages`` in place of the current ones. None removes a curve."""
        results = {**self.results, **averages}
        return replace(self, results={key: result for key, result in results.items() if result is not None})

    def get_displayed_results(self, model_name: Hashable) -> dict[str, Result]:
        """Return the results that are drawn for one model, by method name."""
        settings = self.settings
        roles_by_method: dict[str, Role[Result]] = {}
        if settings.view == "effect":
            roles_by_method = {method: _CURVE_ROLES[method] for method in (*settings.methods, "observed")}
        elif settings.view == "pairs":
            roles_by_method = {settings.pair_method: roles.SURFACE}
        results = {method: self.get_result(role, model_name) for method, role in roles_by_method.items()}
        return {method: result for method, result in results.items() if result is not None}

    def is_equivalent_to(self, other: "ViewData | None") -> bool:
        """Return whether ``other`` has equal settings, failures and pending calls, and the identical result objects."""
        if other is None or self.settings != other.settings or self.has_pending_refits != other.has_pending_refits:
            return False
        if self.failures != other.failures or self.pending_keys != other.pending_keys:
            return False
        return list(self.results) == list(other.results) and all(
            map(is_, self.results.values(), other.results.values())
        )
