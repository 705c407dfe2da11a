"""The panel that shows why the methods differ."""

import ipywidgets as ipw

from effect_widgets.app.state import AppState
from effect_widgets.methods import METHOD_SPECS
from effect_widgets.plotting.svg import render_plot_svg
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.method_diagrams import MethodDiagram, build_method_diagrams
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings, get_encoded_reading_value
from effect_widgets.widget.components import format_color_swatch, format_html_text, set_visible
from effect_widgets.widget.controls.reading_slider import ReadingSlider
from effect_widgets.widget.updates import WidgetUpdate

_DIAGRAM_WIDTH = 290
_DIAGRAM_HEIGHT = 220
_DIAGRAM_FONT_SIZE = 11


class MethodComparisonPanel(ReadingSlider):
    """Up to three diagrams of the rows that each method predicts, below a slider."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state, "The value of the feature at which the methods are compared")
        self.content = ipw.HTML()
        self.box = ipw.VBox([self.slider_box, self.content]).add_class("ew-why")

    def sync_controls(self, settings: Settings) -> None:
        set_visible(self.box, settings.why)
        if settings.why:
            super().sync_controls(settings)

    def build_update(self, view_data: ViewData) -> WidgetUpdate:
        return self.content, {"value": _format_content(view_data)}


def _format_content(view_data: ViewData) -> str:
    if view_data.get_error(roles.READING_PLAUSIBILITY):
        return ""
    plausibility = view_data.get_result(roles.READING_PLAUSIBILITY)
    if plausibility is None:
        return "Looking at the data…"
    if not plausibility.related:
        return "With a single feature, no row can be unrealistic."
    feature = view_data.table.get_feature(view_data.settings.feature)
    encoded_value = get_encoded_reading_value(feature, view_data.settings)
    if encoded_value != plausibility.positions[0]:
        location = f"{feature.name} = {feature.encoding.format_value(encoded_value)}"
        return format_html_text(f"The curves have no bin for {location}. Move At to another value.")
    diagrams = build_method_diagrams(view_data)
    html = f'<div class="ew-lessons">{"".join(map(_format_diagram, diagrams))}</div>'
    if diagrams and (scope_text := _describe_scope(view_data)):
        html += f'<p class="ew-quiet">{format_html_text(scope_text)}</p>'
    if len(diagrams) < 2:
        html += '<p class="ew-quiet">Switch on more of PDP, M-plot and ALE to compare them.</p>'
    return html


def _describe_scope(view_data: ViewData) -> str:
    """Name the segment, model and output of the diagrams, or return "" if the plot has no other."""
    settings = view_data.settings
    sentences = []
    if view_data.has_segments:
        name = "this segment" if settings.model is None else settings.model
        sentences.append(f"These are the rows of {name}. Which features move together is judged on all the rows.")
    elif len(view_data.row_counts_by_model) > 1:
        sentences.append(f"What the model uses is judged for {settings.model}.")
    if settings.show_all_outputs:
        sentences.append(f"The model's use of a feature is judged for {settings.output}.")
    return " ".join(sentences)


def _format_diagram(diagram: MethodDiagram) -> str:
    heading = f"<h4>{format_color_swatch(METHOD_SPECS[diagram.method].color)}{diagram.title}</h4>"
    svg = render_plot_svg(diagram.scene, _DIAGRAM_WIDTH, _DIAGRAM_HEIGHT, _DIAGRAM_FONT_SIZE, {"right": 8})
    return f"<div>{heading}{svg}<p>{format_html_text(diagram.caption)}</p></div>"
