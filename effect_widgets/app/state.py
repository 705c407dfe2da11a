"""The live settings: validates each assignment, and updates the options that depend on the changed one."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Self

import numpy as np
import traitlets
from traitlets import Bunch

from effect_widgets.app.edit_history import AppliedSuggestion, EditHistory, EditSnapshot
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import DEFAULT_BIN_COUNT
from effect_widgets.explainer import Explainer
from effect_widgets.settings import OPTIONS, OpenedTile, Settings, freeze_settings

if TYPE_CHECKING:
    _OptionAttributes = Settings  # Gives types to the properties that ``_forward_options`` adds.
else:
    _OptionAttributes = object

_PARENT_OPTIONS = {"anchor": "feature", "grid": "feature", "at": "feature", "edits": "row"}
"""For each option whose value is valid only for one feature or one row, the option that selects it."""


class SettingError(traitlets.TraitError, ValueError):
    """A trait was assigned an invalid value."""


def _forward_options[T](cls: type[T]) -> type[T]:
    """Add to ``cls`` a property for each option, which reads and writes that trait of ``_settings``."""

    def create_property(name: str) -> property:
        return property(attrgetter(f"_settings.{name}"), lambda state, value: setattr(state._settings, name, value))

    for name in (*OPTIONS, "typed_edits", "opened_tile"):
        setattr(cls, name, create_property(name))
    return cls


@_forward_options
class AppState(_OptionAttributes):
    """The explainers of one table, and the rules for their options. Only threads that run the user's code access it.

    Each option is an attribute, whose value is stored in the trait of the same name in ``settings``. That is the
    widget, or by default a new ``Settings``. With a single store, observers of the widget see every change, and
    nothing has to be synchronized.
    """

    is_state_persisted = False
    """Whether the state of the controls is saved to a file, as when nbconvert runs the notebook."""
    is_screen_persisted = False
    """Whether the host may save the displayed text in the notebook, as Colab does."""
    edit_history: EditHistory
    """The changes to the edits and pins since ``initialize_options``. It is in no trait, so no host saves it."""

    def __init__(self, explainers: Mapping[Hashable, Explainer], settings: Settings | None = None) -> None:
        self.explainers = explainers
        self.table = next(iter(explainers.values())).scope.table
        self.own_outputs = len({explainer.output for explainer in explainers.values()}) > 1
        self._settings = Settings() if settings is None else settings
        self._parent_values: dict[str, Hashable] = {}
        """For each key of ``_PARENT_OPTIONS``, the value that its parent had when it was last assigned."""
        self._is_row_assigned = False
        self._follows_model_threshold = False
        """Whether ``threshold`` was assigned True, so that it changes with the model, its fit and the output."""
        self._suggestions_by_row: dict[int, AppliedSuggestion] = {}
        self._suspended_methods: tuple[str, ...] = ()
        """The methods that ``show_all_outputs`` turned off, and that return when it is False again."""
        self._register_handlers()

    def initialize_options(self, **traits: object) -> Self:
        """Assign ``traits`` and the defaults of the other options, and return this state.

        It is separate from ``__init__``, because it notifies observers that may already need the state.
        """
        self._assign_initial_values(traits)
        self._apply_model_defaults(traits)
        self.edit_history = EditHistory(self._build_edit_snapshot())
        # After ``hold_trait_notifications`` any option may be notified first, and that notification submits the job.
        self._settings.observe(self._record_edits, list(OPTIONS))
        return self

    def _register_handlers(self) -> None:
        # ``validate`` is meant to decorate a method. ``instance_init`` attaches its handler to a single instance.
        handler = traitlets.validate(*OPTIONS)
        handler(self._validate_proposal)
        handler.instance_init(self._settings)
        self._settings.observe(self._reset_dependent_options, ["feature", "row"])
        self._settings.observe(lambda _: self.update_model_threshold(), ["model", "output"])
        self._settings.observe(self._update_methods_for_outputs, "show_all_outputs")
        self._settings.observe(self._resolve_series_conflict, ["show_all_outputs", "rank_by"])
        self._settings.observe(self._discard_opened_tile, ["view", "feature", "output"])
        self._settings.observe(self._store_pinned_edits, ["edits", "pinned"])
        self._settings.observe(self._load_pinned_edits, "pinned_edits")

    def _assign_initial_values(self, traits: Mapping[str, object]) -> None:
        first_name, first_explainer = next(iter(self.explainers.items()))
        # These are assigned first, since other options are validated against them.
        defaults: dict[str, object] = {
            "model": first_name,
            "output": None if self.own_outputs else first_explainer.output,
            "show_all_outputs": False,
            "feature": self._get_default_feature().name,
            "row": 0,
            "pinned": (),
        }
        for name, value in {**defaults, **traits}.items():
            setattr(self._settings, name, defaults.get(name) if value is None else value)
        self._is_row_assigned = traits.get("row") is not None
        if "methods" in traits:
            self._suspended_methods = ()

    def _get_default_feature(self) -> Feature:
        """Return the first feature that is not constant, since a constant one has no curve."""
        features = self.table.features
        return next((item for item in features if item.encoding.min_value < item.encoding.max_value), features[0])

    def _apply_model_defaults(self, traits: Mapping[str, object]) -> None:
        """Set the defaults that depend on the models and the table, unless ``traits`` overrides them."""
        if any(explainer.scope.has_model_bands for explainer in self.explainers.values()):
            self.bands = traits.get("bands", True)
        # A model of rates is assessed by comparing actual with expected rates.
        if (
            self.table.exposure is not None
            and not traits.keys() & {"methods", "observed"}
            and self.is_valid_value("observed", True)
        ):
            # With several models, the curves of single rows would hide the averages.
            if len(self.explainers) == 1:
                self.methods = (*self.methods, "m_plot")
            else:
                self.methods = ("pdp", "m_plot")
            self.observed = True
            self.grid_size = traits.get("grid_size", DEFAULT_BIN_COUNT)  # Events are rare, so bins must be large.

    @property
    def selected_feature(self) -> Feature:
        return self.table.get_feature(self.feature)

    @property
    def is_row_requested(self) -> bool:
        """Whether the user has set an option about one row. Until then, no export or snapshot contains a row."""
        has_row_option = (
            self.edits or self.pinned or self.threshold is not None or self.rank_by == "row" or self.row_profiles
        )
        return self._is_row_assigned or bool(has_row_option) or self.methods == ("cp",)

    @property
    def is_row_hidden(self) -> bool:
        """Whether the widget must omit the row, which would otherwise be saved in the notebook unrequested."""
        return self.is_state_persisted and not self.is_row_requested

    @property
    def is_row_anonymous(self) -> bool:
        """Whether the row's curve is drawn without its label, outcome and values, which would be saved unrequested."""
        return self.is_screen_persisted and not self.is_row_requested

    @contextmanager
    def hold_trait_notifications(self) -> Iterator[None]:
        """Defer validation and notifications until the block ends, so that several assignments are one change."""
        with self._settings.hold_trait_notifications():
            yield

    def freeze_for_export(self) -> Settings:
        """Return frozen settings, without the row's curve unless ``is_row_requested``."""
        methods = tuple(method for method in self.methods if method != "cp" or self.is_row_requested)
        return freeze_settings(self._settings, methods=methods)

    def freeze_if_consistent(self) -> Settings | None:
        """Return frozen settings, or None during a change, while a dependent option has yet to be reset."""
        if any(map(self._is_stale, _PARENT_OPTIONS)):
            return None
        return freeze_settings(self._settings)

    def get_validation_error(self, name: str, value: object) -> str:
        """Return the message that assigning ``value`` to option ``name`` would raise, or "" if it is valid."""
        try:
            OPTIONS[name].validator(self, name, value)
        except ValueError as error:
            return str(error)
        return ""

    def is_valid_value(self, name: str, value: object) -> bool:
        return not self.get_validation_error(name, value)

    def update_model_threshold(self) -> None:
        """If ``threshold`` was assigned True, read it again from the displayed model, which may have been refitted."""
        if not self._follows_model_threshold or not self.is_valid_value("threshold", True):
            return
        if OPTIONS["threshold"].validator(self, "threshold", True) != self.threshold:
            self.threshold = True

    def open_feature(self, feature_name: Hashable, color_by: Hashable = None, tile: OpenedTile | None = None) -> None:
        """Switch to the effect view of ``feature_name``. With ``tile``, read its curves at its location."""
        with self.hold_trait_notifications():
            self.feature = feature_name
            self.color_by = color_by
            self.view = "effect"
            self.regions = False
            self.opened_tile = tile
            if tile is not None:
                self._select_tile_curves(tile)
                self._select_tile_location(tile)

    def _select_tile_curves(self, tile: OpenedTile) -> None:
        self.model = tile.model
        self.slopes = False
        self.methods = (*self.methods, *(method for method in tile.methods if method != "observed"))
        if "observed" in tile.methods and self.is_valid_value("observed", True):
            self.observed = True
            self.anchor = None  # Centering would hide the difference between the predictions and y.

    def _select_tile_location(self, tile: OpenedTile) -> None:
        feature = self.selected_feature
        self.at = tile.x if self.is_valid_value("at", tile.x) else None
        self.grid = None
        if feature.encoding.is_categorical and self.at is not None:
            encoded_value = feature.encoding.encode_value(self.at)
            codes = feature.displayed_category_codes
            if np.isfinite(encoded_value) and encoded_value not in codes:  # The default axis omits rare categories.
                self.grid = tuple(map(feature.encoding.decode_value, np.union1d(codes, encoded_value)))
        # A validator does not run if the previous feature had an equal value.
        self._parent_values |= {"at": feature.name, "grid": feature.name}

    def apply_suggestion(self, changes: Mapping[Hashable, object]) -> None:
        """Apply ``changes`` on top of the typed edits, in place of any earlier suggestion. ``{}`` only removes that.

        Any other change to the row's ``edits`` makes the suggestion one of its typed edits.
        """
        typed_edits = self.edits if self.typed_edits is None else self.typed_edits
        suggestion = AppliedSuggestion(dict(typed_edits), self.table.validate_edits(changes))
        if suggestion.edits != typed_edits:
            self._suggestions_by_row[self.row] = suggestion
        self.edits = suggestion.edits

    def undo_edit(self) -> None:
        """Restore the edits and pins from before their last change, and the row that was then displayed."""
        self._restore_edit_snapshot(self.edit_history.undo_step())

    def redo_edit(self) -> None:
        """Revert the last ``undo_edit``."""
        self._restore_edit_snapshot(self.edit_history.redo_step())

    def _build_edit_snapshot(self) -> EditSnapshot:
        edits_by_row = {
            row_index: dict(edits)
            for row_index, edits in (self.pinned_edits | {self.row: self.edits}).items()
            if edits and row_index in (self.row, *self.pinned)
        }
        suggestions_by_row = {
            row_index: suggestion
            for row_index, suggestion in self._suggestions_by_row.items()
            if suggestion.edits == edits_by_row.get(row_index)
        }
        return EditSnapshot(self.row, self.pinned, edits_by_row, suggestions_by_row)

    def _record_edits(self, _: Bunch) -> None:
        """Add any change of the edits or pins to the history, and update ``typed_edits``."""
        if self._is_stale("edits"):
            return
        snapshot = self._build_edit_snapshot()
        self.edit_history.record_snapshot(snapshot)
        self._suggestions_by_row = dict(snapshot.suggestions_by_row)
        suggestion = snapshot.suggestions_by_row.get(self.row)
        self.typed_edits = suggestion.typed_edits if suggestion else None

    def _restore_edit_snapshot(self, snapshot: EditSnapshot) -> None:
        edits_by_row = snapshot.edits_by_row
        self._suggestions_by_row = dict(snapshot.suggestions_by_row)
        with self.hold_trait_notifications():
            self.row = snapshot.row
            self.edits = edits_by_row.get(snapshot.row, {})
            self._parent_values["edits"] = snapshot.row  # The validator does not run if both rows have equal edits.
            self.pinned = snapshot.pinned
            self.pinned_edits = {index: edits for index, edits in edits_by_row.items() if index in snapshot.pinned}

    def _is_stale(self, name: str) -> bool:
        """Return whether option ``name`` was assigned for another feature or row than the current one."""
        return name in self._parent_values and self._parent_values[name] != self._get_parent_value(name)

    def _get_parent_value(self, name: str) -> Hashable:
        return getattr(self._settings, _PARENT_OPTIONS[name])

    def _validate_proposal(self, _: traitlets.HasTraits, proposal: Bunch) -> object:
        name = proposal.trait.name
        try:
            value = OPTIONS[name].validator(self, name, proposal.value)
        except ValueError as error:
            raise SettingError(str(error)) from None
        if name == "threshold":
            self._follows_model_threshold = proposal.value is True
        if name == "row":
            self._is_row_assigned = True
        if name in _PARENT_OPTIONS:
            self._parent_values[name] = self._get_parent_value(name)
        return value

    def _reset_dependent_options(self, change: Bunch) -> None:
        """Reset the options that were assigned for the previous feature or row. A centered view stays centered."""
        row_edits = self.pinned_edits.get(self.row, {})
        replacements: dict[str, object] = {"edits": row_edits}
        if self.anchor is not None:
            feature = self.selected_feature
            replacements["anchor"] = feature.encoding.decode_value(feature.first_encoded_value)
        for name in _PARENT_OPTIONS:
            if self._is_stale(name):
                setattr(self._settings, name, replacements.get(name))
        if change.name == "row":
            self.edits = self.edits or row_edits
            self.go_to = None
        if change.name == "feature" and self.color_by == self.feature:
            self.color_by = None

    def _update_methods_for_outputs(self, _: Bunch) -> None:
        """Turn off CP and ICE while every output is drawn, since they would hide the averages."""
        if not self.show_all_outputs:
            self.methods = (*self._suspended_methods, *self.methods)
            self._suspended_methods = ()
        elif averages := tuple(method for method in self.methods if method not in ("cp", "ice")):
            self._suspended_methods = tuple(method for method in self.methods if method not in averages)
            self.methods = averages

    def _resolve_series_conflict(self, change: Bunch) -> None:
        """Reset the other option if the tiles would have to draw both every model and every output."""
        if not self.show_all_outputs or self.rank_by != "difference":
            return
        if change.name == "rank_by":
            self.show_all_outputs = False
        else:
            self.rank_by = "pdp"

    def _discard_opened_tile(self, _: Bunch) -> None:
        tile = self.opened_tile
        if tile and (self.view, self.feature, self.output) != ("effect", tile.feature, tile.output):
            self.opened_tile = None

    def _store_pinned_edits(self, _: Bunch) -> None:
        """Copy ``edits`` to ``pinned_edits``, so that a pinned row keeps them while another row is displayed."""
        edits_by_row = self.pinned_edits
        if not self._is_stale("edits"):
            edits_by_row = edits_by_row | {self.row: self.edits}
        self.pinned_edits = {row_index: edits for row_index, edits in edits_by_row.items() if row_index in self.pinned}

    def _load_pinned_edits(self, _: Bunch) -> None:
        if self.row in self.pinned:
            self.edits = self.pinned_edits.get(self.row, {})
