"""What must hold after every step of a random walk."""

import html
import re
from itertools import product

import ipywidgets as ipw
import numpy as np
import pandas as pd
import pytest

from effect_widgets.plotting.views import roles
from tests.app.random_walk.scenarios import CLASSES, X
from tests.support.widgets import iter_descendants

_NUMBER_PATTERN = re.compile(r"−?\d[\d,]*(\.\d+)?(e[+−]\d+)?")


def assert_invariants(walk):
    """Assert that there is no error, no lost edit and no repeated label, and that the read-outs are the model's."""
    widget = walk.widget
    if widget.error is not None:
        raise widget.error
    _assert_edits_match_record(widget, walk.edit_record.current)
    _assert_labels_are_distinct(widget)
    if widget.view == "overview":
        _assert_tiles_match_model(walk)
    elif widget.view == "pairs":
        _assert_heat_map_matches_model(walk)
    else:
        _assert_card_matches_model(walk)
        if not widget.slopes:
            _assert_readings_match_model(walk)
        if widget.threshold is not None:
            _assert_suggestions_match_model(walk)


def _assert_edits_match_record(widget, expected):
    assert widget.row == expected.row
    assert widget.pinned == expected.pinned
    assert widget.edits == expected.get_edits(expected.row)
    assert widget.pinned_edits == {row: edits for row in expected.pinned if (edits := expected.get_edits(row))}


def _strip_tags(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


def _assert_distinct(labels):
    assert len(set(labels)) == len(labels), labels


def _assert_labels_are_distinct(widget):
    for control in iter_descendants(widget):
        if isinstance(control, ipw.Dropdown):
            _assert_distinct(control._options_labels)
        for axis in getattr(control, "axes", ()):
            _assert_distinct([label for label in axis.tick_labels.values() if label])
    if widget.view == "effect":
        scene = widget._controller.effect_panel.displayed_plot
        _assert_distinct([layer.label for layer in scene.layers if layer.label])


def _assert_text_matches_value(text, expected, subject):
    """Assert that the number at the start of ``text`` is ``expected``, rounded to its last digit."""
    match = _NUMBER_PATTERN.match(text)
    assert match, f"{subject}: {text!r} is no number; expected {expected}."
    number_text = match[0].replace("−", "-").replace(",", "")
    # Trailing zeros are not displayed, so a short number is also held to a relative precision.
    tolerance = min(0.51 * 10.0 ** -len((match[1] or ".")[1:]), max(5e-3 * abs(expected), 1e-3))
    assert float(number_text) == pytest.approx(expected, abs=tolerance), f"{subject}: {text!r}"


def _predict_row(walk, row_index, edits):
    widget = walk.widget
    return walk.scenario.predict_rows(widget.model, widget.output, X.iloc[[row_index]], edits)[0]


def _predict_mean(walk, output, edits):
    model_name = walk.widget.model
    return walk.scenario.predict_rows(model_name, output, walk.scenario.tables[model_name], edits).mean()


def _assert_tiles_match_model(walk):
    widget = walk.widget
    view_data = widget._controller.get_view_data("overview")
    summaries = view_data.get_results_by_key(roles.SUMMARY)
    curves = [(getattr(key, "model_name", widget.model), summary.curve) for key, summary in summaries.items()]
    outputs = CLASSES if widget.show_all_outputs else [widget.output]
    model_names = [widget.model] if widget.show_all_outputs else list(walk.scenario.models)
    assert {(name, curve.feature, curve.output) for name, curve in curves} == set(product(model_names, X, outputs))
    for name, curve in curves:
        edits = {curve.feature: curve.grid[-1]}
        predictions = walk.scenario.predict_rows(name, curve.output, walk.scenario.tables[name], edits)
        assert curve.values[-1] == pytest.approx(predictions.mean())
    explainers = {name: widget._state.explainers[name].for_output(widget.output) for name in model_names}
    findings_by_model = view_data.get_results_by_key(roles.FINDINGS)
    assert list(findings_by_model) == [name for name in widget._state.explainers if name in model_names]
    assert list(findings_by_model[widget.model].message) == list(explainers[widget.model].diagnose_model().message)
    if widget.rank_by == "difference":
        distances = explainers.pop(widget.model).compare_models(explainers)["distance"]
        scores = widget._controller.get_panel("overview").displayed_plot.scores_by_feature
        assert scores == pytest.approx(distances.to_dict())


def _assert_heat_map_matches_model(walk):
    surface = walk.widget.results["pdp"]
    edits = {name: grid[-1] for name, grid in zip(surface.feature, surface.grid, strict=True)}
    assert surface.values[-1, -1] == pytest.approx(_predict_mean(walk, walk.widget.output, edits))


def _assert_card_matches_model(walk):
    expected = walk.edit_record.current
    card_html = walk.widget._controller.effect_panel._row_panel.card.value.split('<div class="ew-values">')[0]
    header_html, _, pins_html = card_html.partition('<div class="ew-pins">')
    line_pattern = r'<div class="[^"]*"><span>(.*?)</span><span>([^<]*)</span></div>'
    texts_by_name = dict(re.findall(line_pattern, header_html))
    edits_by_name = {"predicted": {}}
    if edits := expected.get_edits(expected.row):
        edits_by_name["what if"] = edits
    if expected.row in expected.typed and expected.row in expected.suggested and walk.widget.threshold is not None:
        edits_by_name["with your edits only"] = expected.typed[expected.row]
    assert texts_by_name.keys() & {"predicted", "what if", "with your edits only"} == edits_by_name.keys()
    for name, edits in edits_by_name.items():
        _assert_text_matches_value(texts_by_name[name], _predict_row(walk, expected.row, edits), name)
    pin_lines = re.findall(line_pattern, pins_html)
    _assert_distinct([_strip_tags(name) for name, _ in pin_lines])
    # The pin of the displayed, edited row is its "what if".
    listed_rows = [row for row in expected.pinned if row != expected.row or not expected.get_edits(row)]
    for row_index, (name, text) in zip(listed_rows, pin_lines, strict=True):
        _assert_text_matches_value(text, _predict_row(walk, row_index, expected.get_edits(row_index)), name)


def _assert_suggestions_match_model(walk):
    expected = walk.edit_record.current
    suggestions = walk.list_suggestions()
    _assert_distinct([button.description for button, _ in suggestions])
    applied_changes = [changes for button, changes in suggestions if button.value]
    assert applied_changes == [changes for row, changes in expected.suggested.items() if row == expected.row]
    for button, changes in suggestions:
        if not button.description.startswith("From an earlier list"):
            prediction = _predict_row(walk, expected.row, expected.typed.get(expected.row, {}) | changes)
            _assert_text_matches_value(button.description.rpartition("(")[2], prediction, button.description)


def _assert_readings_match_model(walk):
    panel = walk.widget._controller.effect_panel
    readings = re.findall(r"<b>(.*?):</b> (.*?)</span>", panel._readings_html.value)
    _assert_distinct([label for label, _ in readings])
    keys = [key for key, _, _ in panel.effect_plot.readable_curves]
    drawn_roles = {role for role, _ in keys}
    for method, role in {"cp": roles.PROFILE, "pdp": roles.AVERAGES["pdp"]}.items():
        assert (role in drawn_roles) == (method in walk.widget.methods)
    for (role, key), (label, text) in zip(keys, readings, strict=True):
        if role in (roles.PROFILE, roles.PINNED_PROFILE, roles.WHAT_IF, roles.AVERAGES["pdp"]):
            _assert_text_matches_value(text, _compute_expected_reading(walk, role, key, label), label)


def _compute_expected_reading(walk, role, key, label):
    """Return the value of a curve at the reading point. Its model and class are those that ``label`` names."""
    widget = walk.widget
    expected = walk.edit_record.current
    suffix = label.rpartition(", ")[2]
    model_name = suffix if suffix in walk.scenario.models else widget.model
    output = suffix if suffix in widget.explainer.outputs else widget.output
    row_index = key if role is roles.PINNED_PROFILE else expected.row
    table = walk.scenario.tables[model_name] if role is roles.AVERAGES["pdp"] else X.iloc[[row_index]]
    edits = expected.get_edits(row_index) if role in (roles.PINNED_PROFILE, roles.WHAT_IF) else {}

    def predict_mean(value):
        value = np.nan if pd.isna(value) else value
        return walk.scenario.predict_rows(model_name, output, table, edits | {widget.feature: value}).mean()

    row_value = expected.get_edits(expected.row).get(widget.feature, X[widget.feature][expected.row])
    reading = predict_mean(row_value if widget.at is None else widget.at)
    if widget.anchor is None:
        return reading
    if widget.ratio:
        return reading / predict_mean(widget.anchor)
    return reading - predict_mean(widget.anchor)
