"""The HTML of the row card: the selected row's prediction, the pinned rows, and the row's values or edits."""

from collections.abc import Hashable
from typing import NamedTuple

from effect_widgets.app.edit_history import RowEdits, get_suggested_changes
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.table import Table
from effect_widgets.plotting.labels import escape_markup, shorten_label
from effect_widgets.plotting.scene.threshold_layers import format_prediction_near_threshold
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.effect_plot import EffectPlot
from effect_widgets.settings import Settings, get_encoded_row_value
from effect_widgets.widget.components import format_color_swatch, format_html_text, format_html_with_tooltip

_MAX_LISTED_COLUMNS = 10
_MAX_NAME_LENGTH = 18
_MAX_VALUE_LENGTH = 16
_ANONYMOUS_ROW_HINT = "Move Row to see a row's details. They may then be saved in this notebook."


class _CardLine(NamedTuple):
    """A name and a value, both as HTML."""

    name: str
    value: str
    css_class: str = ""


def format_row_card(effect_plot: EffectPlot) -> str:
    """Format the whole card."""
    return _format_header(effect_plot) + _format_pinned_rows(effect_plot) + _format_row_values(effect_plot)


def format_anonymous_row_card(effect_plot: EffectPlot) -> str:
    """Format the card without the row's label, outcome or values, other than that of the plotted feature."""
    settings = effect_plot.settings
    value_line = _build_value_line(effect_plot.view_data.table, effect_plot.feature, settings)
    prediction_html = _format_lines(_build_prediction_lines(effect_plot))
    values_html = f'<div class="ew-values">{_format_lines([value_line])}<small>{_ANONYMOUS_ROW_HINT}</small></div>'
    return f"<h4>Row {settings.row}</h4>{prediction_html}{values_html}"


def format_edit_list(table: Table, settings: Settings) -> str:
    """Format each of the selected row's edits with the value that it replaces, or return "" if there are none."""
    lines = []
    for name in settings.edits:
        feature = table.get_feature(name)
        old_value = _format_value(feature, settings.row, {})
        new_value = _format_value(feature, settings.row, settings.edits)
        name_html = format_feature_name(table, name)
        if name in get_suggested_changes(settings):
            name_html += " <small>suggested</small>"
        lines.append(_CardLine(name_html, f"<small>{old_value} →</small> {new_value}", "ew-edited"))
    if lines:
        return _format_lines(lines)
    return ""


def format_feature_name(table: Table, name: Hashable, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Format ``name`` as HTML with a tooltip. If it is shortened, it still differs from the others in ``table``."""
    short_name = shorten_label(name, max_length, (feature.name for feature in table.features))
    return f'<span title="{escape_markup(str(name))}">{escape_markup(short_name)}</span>'


def _format_lines(lines: list[_CardLine]) -> str:
    items = "".join(
        f'<div class="{line.css_class}"><span>{line.name}</span><span>{line.value}</span></div>' for line in lines
    )
    return f"<div class='ew-list'>{items}</div>"


def _build_prediction_lines(effect_plot: EffectPlot) -> list[_CardLine]:
    view_data = effect_plot.view_data
    profile = effect_plot.profile
    threshold = effect_plot.settings.threshold
    lines = [_CardLine("predicted", format_prediction_near_threshold(profile.predicted, threshold), "ew-strong")]
    if effect_plot.settings.show_all_outputs:  # The axis then does not name the output of these predictions.
        lines.insert(0, _CardLine("for", format_html_text(effect_plot.settings.output, 20)))
    if isinstance(profile.observed, float):
        lines.append(_CardLine("observed", format_number(profile.observed)))
    elif profile.observed is not None:
        lines.append(_CardLine("observed", format_html_text(profile.observed, 20)))
    crossings = view_data.get_result(roles.CROSSINGS)
    if effect_plot.settings.typed_edits and crossings is not None:  # The listed changes start from this prediction.
        typed_prediction = format_prediction_near_threshold(crossings.attrs["prediction"], threshold)
        lines.append(_CardLine("with your edits only", typed_prediction))
    if what_if := view_data.get_result(roles.WHAT_IF):
        lines.append(_CardLine("what if", format_prediction_near_threshold(what_if.predicted, threshold), "ew-edited"))
    plausibility = view_data.get_result(roles.ROW_PLAUSIBILITY, roles.WHAT_IF)
    if plausibility and not plausibility.own[0]:
        lines.append(_CardLine(f"its {format_html_text(plausibility.feature, 14)} is", "unrealistic", "ew-edited"))
    return lines


def _format_header(effect_plot: EffectPlot) -> str:
    row_labels = effect_plot.view_data.table.row_labels
    heading = format_html_text(row_labels.format_heading(effect_plot.profile.rows[0]), 40)
    if not row_labels.is_default_index:
        heading += f" <small>#{effect_plot.settings.row}</small>"
    return f"<h4>{heading}</h4>{_format_lines(_build_prediction_lines(effect_plot))}"


def _format_pinned_rows(effect_plot: EffectPlot) -> str:
    lines = [
        _CardLine(
            format_color_swatch(row_curve.style.color) + format_html_with_tooltip(row_curve.profile.row_name),
            format_prediction_near_threshold(row_curve.profile.predicted, effect_plot.settings.threshold),
        )
        for row_curve in effect_plot.row_curves
        if row_curve.style.is_pinned
    ]
    if lines:
        return f'<div class="ew-pins">{_format_lines(lines)}</div>'
    return ""


def _format_row_values(effect_plot: EffectPlot) -> str:
    table = effect_plot.view_data.table
    settings = effect_plot.settings
    all_features = (*table.displayed_features, effect_plot.feature, *map(table.get_feature, settings.edits))
    features = {feature.name: feature for feature in all_features}
    names = _select_listed_columns(effect_plot, list(features))
    lines = [_build_value_line(table, features.get(name) or table.get_feature(name), settings) for name in names]
    omitted_count = len(features) - len(lines)
    if omitted_count > 0:
        lines.append(_CardLine(f"<small>and {omitted_count:,} more</small>", ""))
    return f'<div class="ew-values">{_format_lines(lines)}</div>'


def _select_listed_columns(effect_plot: EffectPlot, names: list[Hashable]) -> list[Hashable]:
    """Return all of ``names`` if they fit, and otherwise the edited ones and those most relevant to the plot."""
    if len(names) <= _MAX_LISTED_COLUMNS:
        return names
    settings = effect_plot.settings
    if effect_plot.plausibility:
        related_names = effect_plot.plausibility.related[:_MAX_LISTED_COLUMNS]
    else:
        related_names = ()
    candidates = dict.fromkeys([settings.feature, *settings.edits, *related_names, *names[:_MAX_LISTED_COLUMNS]])
    return list(candidates)[: max(_MAX_LISTED_COLUMNS - 1, len({settings.feature, *settings.edits}))]


def _build_value_line(table: Table, feature: Feature, settings: Settings) -> _CardLine:
    if feature.name in settings.edits:
        css_class = "ew-edited"
    else:
        css_class = "ew-strong" if feature.name == settings.feature else ""
    name = format_feature_name(table, feature.name)
    if feature.fixed_reason:
        name += " <small>(not varied)</small>"
    return _CardLine(name, _format_value(feature, settings.row, settings.edits), css_class)


def _format_value(feature: Feature, row_index: int, edits: RowEdits) -> str:
    if feature.name in edits:
        text = feature.encoding.format_value(get_encoded_row_value(feature, row_index, edits))
    else:
        text = feature.format_row_value(row_index)
    return format_html_text(text, _MAX_VALUE_LENGTH, feature.encoding.category_labels)
