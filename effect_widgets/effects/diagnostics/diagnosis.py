"""Run the detectors, keep one finding for each cause, and rank the findings."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import get_args

import pandas as pd

from effect_widgets import progress
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.diagnostics.check_log import CheckLog, join_words
from effect_widgets.effects.diagnostics.detector import Detector, DetectorInput
from effect_widgets.effects.diagnostics.identifiers import detect_identifier
from effect_widgets.effects.diagnostics.leakage import detect_leakage
from effect_widgets.effects.diagnostics.misfit import detect_misfits
from effect_widgets.effects.diagnostics.reversal import detect_reversal
from effect_widgets.effects.diagnostics.sentinels import detect_sentinels
from effect_widgets.effects.diagnostics.verdict_findings import (
    detect_dependency,
    detect_extrapolation,
    merge_dependencies,
)
from effect_widgets.results.findings import Finding, FindingKind, build_findings_frame
from effect_widgets.validation import format_list

type _Detectors = Mapping[FindingKind, Detector]

_KINDS: tuple[FindingKind, ...] = get_args(FindingKind.__value__)
_COLUMN_DETECTORS: _Detectors = {
    "identifier": detect_identifier,
    "leakage": detect_leakage,
    "sentinel": detect_sentinels,
}
_VERDICT_DETECTORS: _Detectors = {"dependency": detect_dependency, "extrapolation": detect_extrapolation}
_CURVE_DETECTORS: _Detectors = {**_VERDICT_DETECTORS, "reversal": detect_reversal}
_MAX_FINDINGS_PER_KIND = 5
"""The limit for each kind, except those of ``_COLUMN_DETECTORS``, which are all listed."""
_STAGE_FRACTIONS = {"rows": (0.0, 0.01), "columns": (0.01, 0.09), "residuals": (0.1, 0.05), "curves": (0.15, 0.85)}
"""The fraction of the work at which each stage starts, and the fraction that it takes."""


def diagnose_model(detector_input: DetectorInput) -> pd.DataFrame:
    """Build the frame of ``Explainer.diagnose_model``."""
    log = CheckLog()
    with progress.ensure_monitor("Diagnosing"):
        with progress.track_subtask(*_STAGE_FRACTIONS["rows"]):
            detector_input.context.predict_rows()  # An error on the unmodified rows is raised, not logged.
        findings = _collect_findings(detector_input, log)
    findings.sort(key=lambda finding: (_KINDS.index(finding.kind), -finding.size))
    listed_findings, unlisted_sentences = _truncate_findings(findings)
    sentences = [
        _describe_coverage(detector_input, log),
        *log.describe_omissions(),
        *unlisted_sentences,
        _describe_result(findings),
    ]
    return build_findings_frame(listed_findings, " ".join(filter(None, sentences)))


def _collect_findings(detector_input: DetectorInput, log: CheckLog) -> list[Finding]:
    """Check the columns, the residuals and then the curves. A fault in one stage explains those in later ones."""
    table = detector_input.context.table

    with progress.track_subtask(*_STAGE_FRACTIONS["columns"]):
        column_findings = _check_columns(detector_input, log)
    faulty_names = {finding.feature for finding in column_findings}
    faulty_features = [feature for feature in table.features if feature.name in faulty_names]
    features = [feature for feature in table.features if feature.name not in faulty_names]

    with progress.track_subtask(*_STAGE_FRACTIONS["residuals"]):
        detect = partial(detect_misfits, detector_input, features, faulty_features)
        misfits = log.run_check("misfit", [feature.name for feature in features], detect)
    misfit_names = {finding.feature for finding in misfits if finding.x is not None}

    def check_curve(feature: Feature) -> list[Finding]:
        detectors = _VERDICT_DETECTORS if feature.name in misfit_names else _CURVE_DETECTORS
        return _run_detectors(detector_input, log, detectors, feature)

    with progress.track_subtask(*_STAGE_FRACTIONS["curves"]):
        curve_findings = _flatten(progress.map_with_progress(check_curve, features))
    dependencies = [finding for finding in curve_findings if finding.kind == "dependency"]
    other_findings = [finding for finding in curve_findings if finding.kind != "dependency"]
    return [*column_findings, *misfits, *merge_dependencies(detector_input, dependencies), *other_findings]


def _run_detectors(
    detector_input: DetectorInput, log: CheckLog, detectors: _Detectors, feature: Feature
) -> list[Finding]:
    """Return the findings of the first of ``detectors`` that has any."""
    for kind, detect in detectors.items():
        if findings := log.run_check(kind, [feature.name], partial(detect, detector_input, feature)):
            return findings
    return []


def _check_columns(detector_input: DetectorInput, log: CheckLog) -> list[Finding]:
    """Check the features, then the columns that are none: unique text may be a key, and a derived column may leak."""
    table = detector_input.context.table
    run_detectors = partial(_run_detectors, detector_input, log)
    findings = _flatten(progress.map_with_progress(partial(run_detectors, _COLUMN_DETECTORS), table.features))
    for feature in table.displayed_features:
        if feature.encoding.kind == "fixed":
            findings += run_detectors({"identifier": detect_identifier}, feature)
    for column in table.dependencies.derived_columns:
        source_names = {table.column_names[index] for index in column.source_indices}
        if not any(finding.feature in source_names for finding in findings):
            findings += run_detectors({"leakage": detect_leakage}, table.get_column_feature(column.column_index))
    return findings


def _flatten(finding_lists: Sequence[list[Finding]]) -> list[Finding]:
    return [finding for findings in finding_lists for finding in findings]


def _truncate_findings(findings: list[Finding]) -> tuple[list[Finding], list[str]]:
    """Return the sorted ``findings`` within ``_MAX_FINDINGS_PER_KIND``, and sentences that name the other features."""
    listed_findings = []
    sentences = []
    for kind in _KINDS:
        kind_findings = [finding for finding in findings if finding.kind == kind]
        max_count = len(kind_findings) if kind in _COLUMN_DETECTORS else _MAX_FINDINGS_PER_KIND
        listed_findings += kind_findings[:max_count]
        if names := [finding.feature for finding in kind_findings[max_count:]]:
            sentences.append(f"Not listed: a smaller {kind} for {format_list(names)}.")
    return listed_findings, sentences


def _describe_coverage(detector_input: DetectorInput, log: CheckLog) -> str:
    context = detector_input.context
    kinds = log.list_completed_kinds(_KINDS)
    if not kinds:
        return ""
    feature_text = _format_count(len(context.table.features), "feature")
    row_text = _format_count(len(context.row_indices), "row")
    text = f"Checked {feature_text} on {row_text} for {join_words(kinds, 'and')}. The output is {context.output.label}."
    if fixed_names := list(context.table.fixed_columns):
        text += f" That leaves out what cannot be varied: {format_list(fixed_names)}."
    return text


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _describe_result(findings: list[Finding]) -> str:
    if not findings:
        return "Nothing was found, which is no sign-off: other faults, and smaller ones, go undetected."
    return "These are suspicions, and the list is no sign-off. One fault can hide another, so check again after a fix."
