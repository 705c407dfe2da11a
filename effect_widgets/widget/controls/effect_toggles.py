"""The toggle buttons and options of the effect view."""

from collections.abc import Hashable

import ipywidgets as ipw
import pandas as pd

from effect_widgets.app.state import AppState
from effect_widgets.data.features.axis_transforms import X_AXIS_MODES
from effect_widgets.methods import METHOD_SPECS, SELECTABLE_METHODS
from effect_widgets.plotting.views.option_notes import has_found_no_regions
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import (
    OPTIONS,
    BooleanOption,
    Settings,
    list_refit_refusals,
    should_draw_slopes,
    should_list_color_features,
)
from effect_widgets.widget.components import (
    BoundControls,
    build_labeled_options,
    create_checkbox,
    create_dropdown,
    create_hbox,
    create_spacer,
    create_toggle_button,
    format_warnings_html,
    get_option_help,
    set_visible,
)
from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK, observe_user_change, suppress_callbacks

# Sentinel values of the color dropdown, whose other values are feature names.
_NO_COLOR = object()
_COLOR_BY_REGION = object()

_MAX_LABEL_LENGTH = 40


class EffectToggles(BoundControls[AppState]):
    """The controls for which curves are drawn, and how."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._method_toggles = {method: self._create_method_toggle(method) for method in SELECTABLE_METHODS}
        self._color_toggle = create_toggle_button("Colour by", get_option_help("rank_colors"))
        observe_user_change(self._color_toggle, lambda is_open: self._set_coloring(_NO_COLOR, is_open))
        self.select_toggle = create_toggle_button(
            "Select", "Select curves by dragging a box in the plot, or by their rank"
        )
        self._color_dropdown = create_dropdown("", "Ranked by how much of the curves' disagreement each explains")
        observe_user_change(self._color_dropdown, self._set_coloring)
        options_toggle = create_toggle_button(
            "Options", "Plausibility, bands, observed outcomes, slopes, ratios, zoom and a log axis"
        )
        observe_user_change(options_toggle, self._set_options_visible)
        self._options_box = create_hbox()
        set_visible(self._options_box, False)
        right_controls = (self._color_dropdown, self._color_toggle, self.select_toggle, options_toggle)
        toggles_box = create_hbox(*self._method_toggles.values(), create_spacer(), *right_controls)
        self._refit_refusal_html = ipw.HTML().add_class("ew-notes")
        set_visible(self._refit_refusal_html, False)
        self.box = ipw.VBox([toggles_box, self._options_box, self._refit_refusal_html])
        self._rankings_by_feature: dict[Hashable, pd.DataFrame] = {}
        """At most one entry: the latest ranking of the features to color by."""
        self._has_found_no_regions = False

    def _create_method_toggle(self, method: str) -> ipw.ToggleButton:
        spec = METHOD_SPECS[method]
        toggle = create_toggle_button(spec.label, spec.tooltip).add_class(f"ew-{method}")
        return observe_user_change(toggle, lambda _: self._set_methods())

    def _set_methods(self) -> None:
        self.state.methods = tuple(method for method, toggle in self._method_toggles.items() if toggle.value)

    def _set_options_visible(self, is_visible: bool) -> None:
        if not self._options_box.children:
            checkboxes = [
                self.bind_control(name, self._create_option_checkbox(name, option))
                for name, option in OPTIONS.items()
                if isinstance(option, BooleanOption) and option.label
            ]
            axis_dropdown = create_dropdown("X axis", get_option_help("x_axis"), X_AXIS_MODES)
            self._options_box.children = [*checkboxes, self.bind_control("x_axis", axis_dropdown)]
            if settings := self.state.freeze_if_consistent():
                self.sync_controls(settings)
        set_visible(self._options_box, is_visible)

    def _create_option_checkbox(self, name: str, option: BooleanOption) -> ipw.Checkbox:
        validation_error = self.state.get_validation_error(name, True)
        has_model_list = any(len(explainer.scope.member_models) > 1 for explainer in self.state.explainers.values())
        label = "Bands" if name == "bands" and has_model_list else option.label  # A list's band is no 95% interval.
        checkbox = create_checkbox(label, validation_error or option.help)
        checkbox.disabled = bool(validation_error)
        return checkbox

    def update_refit_refusals(self, settings: Settings) -> None:
        """Say under the options why a model has no refit bands, if those are on."""
        messages = list_refit_refusals(self.state.explainers) if settings.refit_bands else []
        with WIDGET_UPDATE_LOCK:
            self._refit_refusal_html.value = format_warnings_html(messages)
            set_visible(self._refit_refusal_html, bool(messages))

    def _set_coloring(self, choice: Hashable, is_list_open: bool = True) -> None:
        is_feature = choice is not _NO_COLOR and choice is not _COLOR_BY_REGION
        with self.state.hold_trait_notifications():
            self.state.rank_colors = is_list_open
            self.state.regions = choice is _COLOR_BY_REGION
            self.state.color_by = choice if is_feature else None
            if choice is not _NO_COLOR:
                self.state.selection = ()

    def update_region_option(self, view_data: ViewData) -> None:
        """State in the color dropdown whether the search for regions in ``view_data`` has found none."""
        if has_found_no_regions(view_data) != self._has_found_no_regions:
            self._has_found_no_regions = not self._has_found_no_regions
            self.update_color_options(view_data.settings)

    def update_color_options(self, settings: Settings, ranking: pd.DataFrame | None = None) -> None:
        """List the features to color by, in the order of the table until there is a ``ranking``."""
        if ranking is not None:
            self._rankings_by_feature = {settings.feature: ranking}
        feature_options = self._build_feature_options(settings)
        region_label = "regions (none found)" if self._has_found_no_regions else "regions (automatic)"
        options = (("choose…", _NO_COLOR), (region_label, _COLOR_BY_REGION), *feature_options)
        choice = settings.color_by
        if settings.selection or (choice is None and not settings.regions):  # A selection replaces any coloring.
            choice = _NO_COLOR
        elif settings.regions:
            choice = _COLOR_BY_REGION
        with WIDGET_UPDATE_LOCK, suppress_callbacks(), self._color_dropdown.hold_sync():
            if self._color_dropdown.options != options:
                self._color_dropdown.options = options
            self._color_dropdown.value = choice

    def _build_feature_options(self, settings: Settings) -> list[tuple[str, Hashable]]:
        ranking = self._rankings_by_feature.get(settings.feature)
        if ranking is None:
            names = [feature.name for feature in self.state.table.features if feature.name != settings.feature]
            options = build_labeled_options(names, _MAX_LABEL_LENGTH)
        else:
            labeled_names = zip(
                build_labeled_options(ranking.index, _MAX_LABEL_LENGTH), ranking["explained"], strict=True
            )
            options = [(f"{label} ({fraction:.0%})", name) for (label, name), fraction in labeled_names]
        if settings.color_by is not None and all(name != settings.color_by for _, name in options):
            options += build_labeled_options([settings.color_by])
        return options

    def sync_controls(self, settings: Settings) -> None:
        super().sync_controls(settings)
        with suppress_callbacks():
            for method, toggle in self._method_toggles.items():
                toggle.value = method in settings.methods
            self._color_toggle.value = should_list_color_features(settings)
        if self._controls_by_trait:
            feature = self.state.selected_feature
            self._controls_by_trait["slopes"].disabled = not feature.encoding.supports_slopes
            self._controls_by_trait["x_axis"].disabled = not feature.encoding.supports_slopes
            self._controls_by_trait["ratio"].disabled = settings.anchor is None or should_draw_slopes(feature, settings)
        set_visible(self._color_dropdown, self._color_toggle.value)
        if self._color_toggle.value:
            self.update_color_options(settings)
