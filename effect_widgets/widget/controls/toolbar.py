"""The top row of the widget: the view, the model and output, and export."""

from collections.abc import Hashable

import ipywidgets as ipw

from effect_widgets.app.state import AppState
from effect_widgets.explainer import Explainer
from effect_widgets.settings import Settings
from effect_widgets.widget.components import (
    BoundControls,
    build_display_traits,
    build_labeled_options,
    create_dropdown,
    create_hbox,
    create_spacer,
    get_option_help,
)
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.updates import WIDGET_UPDATE_LOCK, apply_updates, observe_user_change

_VIEW_LABELS_AND_TOOLTIPS = {
    "effect": ("Effect", "One feature in depth"),
    "overview": ("All features", "Every feature, ranked by how much it matters"),
    "pairs": ("Pairs", "Two features together, and the strongest interactions"),
}
_MAX_LABEL_LENGTH = 30
_ALL_OUTPUTS = object()
"""A sentinel value of the output dropdown, whose other values are output names."""
_ALL_OUTPUTS_LABELS = {"Class": "all classes", "Output": "all outputs"}


class Toolbar(BoundControls[AppState]):
    """The controls that every view has."""

    def __init__(self, state: AppState, progress_box: ipw.Widget, export_button: ipw.Widget) -> None:
        super().__init__(state)
        # Panels are swapped instead of placed in a Tab, where a hidden figure is drawn at a negative size.
        view_buttons = ipw.ToggleButtons(
            options=[(label, view) for view, (label, _) in _VIEW_LABELS_AND_TOOLTIPS.items()],
            tooltips=[tooltip for _, tooltip in _VIEW_LABELS_AND_TOOLTIPS.values()],
        ).add_class("ew-tabs")
        children = [self.bind_control("view", view_buttons), create_spacer(), progress_box]
        if len(state.explainers) > 1:
            children.append(self._create_model_dropdown())
        self._output_label = ""
        self._output_options: list[tuple[str, Hashable]] = []
        self._output_dropdown = create_dropdown("Class", "The output to explain")
        observe_user_change(self._output_dropdown, self._select_output)
        self.update_output_options(state.model)
        self.box = create_hbox(*children, self._output_dropdown, export_button).add_class("ew-toolbar")

    def _create_model_dropdown(self) -> ipw.Dropdown:
        options = build_labeled_options(self.state.explainers, _MAX_LABEL_LENGTH)
        dropdown = create_dropdown(_format_model_label(self.state), get_option_help("model"), options)
        return self.bind_control("model", dropdown)

    def _select_output(self, choice: Hashable) -> None:
        state = self.state
        with state.hold_trait_notifications():
            state.show_all_outputs = choice is _ALL_OUTPUTS
            if choice is not _ALL_OUTPUTS:
                state.output = choice

    def update_output_options(self, model_name: Hashable) -> None:
        """List the current outputs of the model ``model_name``, which a refit may have changed."""
        explainer = self.state.explainers[model_name]
        label = _format_output_label(explainer)
        options: list[tuple[str, Hashable]] = build_labeled_options(explainer.outputs, _MAX_LABEL_LENGTH)
        if (label, options) == (self._output_label, _omit_all_outputs(self._output_options)):
            return
        if self.state.is_valid_value("show_all_outputs", True):
            options.append((_ALL_OUTPUTS_LABELS[label], _ALL_OUTPUTS))
        with WIDGET_UPDATE_LOCK:
            self._output_label = label
            self._output_options = options
            apply_updates([(self._output_dropdown, build_label_traits(label, f"The {label.lower()} to explain"))])
            self._show_output(self.state)

    def _show_output(self, settings: Settings) -> None:
        """Show the displayed output. A heat map has only one, so the pairs view does not offer all of them."""
        options = self._output_options
        if settings.view == "pairs":
            options = _omit_all_outputs(options)
        choices = [choice for _, choice in options]
        index = None
        if settings.show_all_outputs and _ALL_OUTPUTS in choices:
            index = choices.index(_ALL_OUTPUTS)
        elif settings.output in choices:
            index = choices.index(settings.output)
        display_traits = build_display_traits(len(choices) > 1 and settings.output is not None)
        with WIDGET_UPDATE_LOCK:
            apply_updates([(self._output_dropdown, {"options": tuple(options)})])  # New options reset the index.
            apply_updates([(self._output_dropdown, {"index": index}), (self._output_dropdown.layout, display_traits)])

    def sync_controls(self, settings: Settings) -> None:
        super().sync_controls(settings)
        self._show_output(settings)


def _omit_all_outputs(options: list[tuple[str, Hashable]]) -> list[tuple[str, Hashable]]:
    return [(label, choice) for label, choice in options if choice is not _ALL_OUTPUTS]


def _format_output_label(explainer: Explainer) -> str:
    if explainer.scope.output_kind in ("prediction", "log"):
        return "Output"
    return "Class"


def _format_model_label(state: AppState) -> str:
    """Name what the explainers differ in: their rows, their outputs or their models."""
    explainers = list(state.explainers.values())
    if any(explainer.n_rows < state.table.n_rows for explainer in explainers):
        return "Segment"
    if state.own_outputs and all(explainer.scope.model is explainers[0].scope.model for explainer in explainers):
        return _format_output_label(explainers[0])
    return "Model"
