"""A report's tables: the findings, the differences between its models, and the ranking of its features."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.tables.table import Table
from effect_widgets.export.report import feature_text
from effect_widgets.export.report.content import TableCell, TableSection
from effect_widgets.export.report.feature_results import FeatureResults
from effect_widgets.plotting.scene.overview import FeatureRanking
from effect_widgets.ranking import ModelComparison
from effect_widgets.results import Verdict
from effect_widgets.results.findings import Finding, FindingKind

type Diagnoses = Mapping[Hashable, pd.DataFrame]
"""The frame of ``diagnose_model`` for each model."""

_SUSPICIONS: dict[FindingKind, str] = {
    "leakage": "Leaks the outcome?",
    "identifier": "An identifier?",
    "sentinel": "A code for missing?",
    "misfit": "Poor fit?",
    "dependency": "Tied columns?",
    "extrapolation": "Extrapolates?",
    "reversal": "Turns back?",
}
_VERDICT_KINDS = ("dependency", "extrapolation")
"""The kinds of findings that restate a verdict."""
_FINDINGS_INTRODUCTION = (
    "Automatic checks raised these suspicions, the most serious first. None is proof of a fault: follow each link, "
    "and judge it from the plot."
)
_NO_FINDINGS = "The automatic checks raised no suspicion."
_RANKING_INTRODUCTION = (
    "Importance is how far a feature typically moves the prediction: the standard deviation of its average "
    "effect over the data."
)
_COMPARISON_TITLE = "Where the effects differ most"
_SHIFT_DEFINITION = (
    "Shift is how far the effect moves because the feature's own values differ between the sets of rows."
)


def label_by_model(texts_by_model: Mapping[Hashable, str], model_names: list[Hashable]) -> list[str]:
    """Return each distinct text, after the names of the models that have it. With one model, there is no name."""
    names_by_text: dict[str, list[Hashable]] = {}
    for name, text in texts_by_model.items():
        names_by_text.setdefault(text, []).append(name)
    if len(model_names) == 1:
        return list(names_by_text)
    return [f"{_format_names(names)}: {text}" for text, names in names_by_text.items()]


def _format_names(names: list[Hashable]) -> str:
    return ", ".join(map(str, names))


def merge_findings(diagnoses: Diagnoses) -> dict[Finding, list[Hashable]]:
    """Return each distinct finding, the most serious kind first, with the names of the models that have it."""
    findings_by_message: dict[str, Finding] = {}
    names_by_finding: dict[Finding, list[Hashable]] = {}
    for name, finding in FeatureRanking(list(diagnoses.items()), "findings").findings:
        names_by_finding.setdefault(findings_by_message.setdefault(finding.message, finding), []).append(name)
    return names_by_finding


def build_findings_section(diagnoses: Diagnoses, section_numbers: Mapping[Hashable, int]) -> TableSection:
    """List every model's findings. ``section_numbers`` has the features that the report plots."""
    headings = ["Suspicion", "Feature", "What was found"]
    names_by_finding = merge_findings(diagnoses)
    rows = [
        [
            TableCell(_SUSPICIONS[finding.kind]),
            TableCell(str(finding.feature), section_numbers.get(finding.feature)),
            TableCell(finding.message),
        ]
        for finding in names_by_finding
    ]
    if len(diagnoses) > 1:
        headings.insert(2, "In")
        for row, names in zip(rows, names_by_finding.values(), strict=True):
            row.insert(2, TableCell(_format_names(names)))
    notes = label_by_model({name: frame.attrs["note"] for name, frame in diagnoses.items()}, list(diagnoses))
    if not rows:  # The notes are then the whole content, so they are not in small print.
        return TableSection("What to check first", " ".join([_NO_FINDINGS, *notes]), [], [], [])
    return TableSection("What to check first", _FINDINGS_INTRODUCTION, headings, rows, notes)


def list_feature_warnings(
    diagnoses: Diagnoses, feature_name: Hashable, verdicts: Mapping[Hashable, Verdict]
) -> list[str]:
    """Return the findings on one feature, then the ``verdicts`` that mislead, each with its models' names."""
    warnings = []
    for finding, names in merge_findings(diagnoses).items():
        if finding.feature == feature_name and finding.kind not in _VERDICT_KINDS:
            warnings += label_by_model(dict.fromkeys(names, finding.message), list(diagnoses))
    messages = {name: verdict.message for name, verdict in verdicts.items() if verdict.misleads}
    return warnings + label_by_model(messages, list(diagnoses))


def build_comparison_section(
    comparison: ModelComparison, table: Table, section_numbers: Mapping[Hashable, int]
) -> TableSection:
    """List the plotted features that differ between the models, by decreasing distance."""
    if comparison.frame is None:
        return TableSection(_COMPARISON_TITLE, comparison.note, [], [], [])
    frame = comparison.frame
    reference_name = next(iter(comparison.explainers))
    has_shifts = "shift" in frame
    names = [name for name in comparison.differing_features if name in section_numbers]
    if not names:
        introduction = f"No average effect that was compared differs in shape from that of {reference_name}."
        return TableSection(_COMPARISON_TITLE, introduction, [], [], [comparison.note])
    max_distance = np.nan_to_num(frame["distance"].max())
    span = 10 * max_distance or None
    records = dict(zip(frame.index, frame.to_dict("records"), strict=True))
    rows = []
    for name in names:
        record = records[name]
        row = [
            TableCell(str(name), section_numbers[name]),
            _build_bar_cell(record["distance"], max_distance),
            TableCell(_describe_difference(name, record, table, span)),
        ]
        if has_shifts:
            row.append(TableCell(_format_score(record["shift"], span)))
        rows.append(row)
    introduction = (
        f"Distance is how far a feature's average effect typically departs from that of {reference_name}: the "
        "standard deviation of their difference over the data. A constant difference is left out."
    )
    if len(comparison.explainers) > 2:
        introduction += " Each line is for the one that departs most."
    headings = ["Feature", "Distance", f"Largest difference from {reference_name}"]
    if has_shifts:
        introduction += f" {_SHIFT_DEFINITION}"
        headings.append("Shift")
    return TableSection(_COMPARISON_TITLE, introduction, headings, rows, [comparison.note])


def _describe_difference(name: Hashable, record: Mapping[Hashable, Any], table: Table, span: float | None) -> str:
    if not record["distance"] > 0:
        return ""
    encoding = table.get_feature(name).encoding
    location = "where it is missing"
    if record["x"] is not None:
        location = f"at {encoding.format_value(encoding.encode_value(record['x']))}"
    direction = "higher" if record["difference"] > 0 else "lower"
    return f"{record['other']} is {format_number(abs(record['difference']), span)} {direction} {location}"


def _format_score(score: float, span: float | None) -> str:
    if np.isnan(score):
        return "not compared"
    return format_number(score, span)


def _build_bar_cell(score: float, max_score: float) -> TableCell:
    bar_fraction = float(np.nan_to_num(score) / (max_score or 1))
    return TableCell(_format_score(score, 10 * max_score or None), bar_fraction=bar_fraction)


def build_ranking_section(all_results: list[FeatureResults], subset_text: str) -> TableSection:
    """Rank the features by their largest importance. ``subset_text`` says which features the report has."""
    importances = np.array(
        [[model.summary.importance for model in results.results_by_model.values()] for results in all_results]
    )
    model_names = list(all_results[0].results_by_model)
    headings = ["Feature", "Importance", "As it goes up, the prediction", "Extrapolation in the average effect"]
    if len(model_names) > 1:
        headings = ["Feature", *map(str, model_names)]
    rows = []
    for index in np.argsort(-importances.max(axis=1), kind="stable"):
        results = all_results[index]
        row = [TableCell(str(results.feature_name), int(index) + 1)]
        row += [_build_bar_cell(importance, importances.max()) for importance in importances[index]]
        if len(model_names) == 1:
            model = results.results_by_model[model_names[0]]
            row.append(TableCell(feature_text.format_direction_label(model.monotonicity)))
            row.append(TableCell(feature_text.describe_extrapolation(model)))
        rows.append(row)
    introduction = f"{_RANKING_INTRODUCTION} {subset_text}".rstrip()
    return TableSection("Which features matter most", introduction, headings, rows, [])
