"""The detectors of PDPs that are computed from unrealistic rows: the verdicts "tied" and "misleading"."""

from collections.abc import Hashable, Sequence

import numpy as np

from effect_widgets.data.dependencies.ties.tie import MIN_TIE_ROWS
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.features.grids import resolve_grid
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.curves.ice import FeatureSweep, compute_pdp
from effect_widgets.effects.diagnostics.detector import CheckSkippedError, DetectorInput, format_size
from effect_widgets.effects.plausibility import verdict
from effect_widgets.effects.rankings.importance import clip_rounding_error
from effect_widgets.notes import Note, NoteKind
from effect_widgets.results import Departure
from effect_widgets.results.findings import Finding
from effect_widgets.validation import format_list

_MIN_FRACTION_OF_PREDICTION_STD = 0.01


def detect_dependency(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Report a tie that varying ``feature`` breaks. Its size is the range of the PDP, which may be 0."""
    note = verdict.find_dependency_note(detector_input.context.table, feature)
    if note is None:
        _validate_row_count(detector_input.context.table.n_rows)
        return []
    curve = compute_pdp(detector_input.sweep_context, FeatureSweep(feature, resolve_grid(feature, None)))
    size = clip_rounding_error(float(np.ptp(curve.values)), curve.values)
    relation = "are never on together" if note.kind is NoteKind.EXCLUSIVE_COLUMNS else "look exactly tied"
    hint = str(note.get_field("hint"))
    message = (
        f"{note.get_field('columns')} and {note.get_field('last_column')} {relation}, so the PDP of {feature.name}, "
        f"which spans {format_size(size)}, may be computed from impossible rows; {hint[0].lower()}{hint[1:]}."
    )
    return [Finding("dependency", feature.name, None, size, message)]


def _validate_row_count(row_count: int) -> None:
    if row_count < MIN_TIE_ROWS:
        raise CheckSkippedError(f"there are under {MIN_TIE_ROWS} rows")


def merge_dependencies(detector_input: DetectorInput, findings: Sequence[Finding]) -> list[Finding]:
    """Keep the largest of the dependency ``findings`` whose ties share a column, unless all their PDPs look flat."""
    table = detector_input.context.table
    clusters: list[tuple[set[Hashable], list[Finding]]] = []
    for finding in findings:
        names = {finding.feature, *_get_tied_names(table, finding)}
        members = [finding]
        for cluster in [cluster for cluster in clusters if cluster[0] & names]:
            clusters.remove(cluster)
            names |= cluster[0]
            members = [*cluster[1], *members]
        clusters.append((names, members))
    merged_findings = [_merge_cluster(table, members) for _, members in clusters]
    min_size = _MIN_FRACTION_OF_PREDICTION_STD * detector_input.prediction_std
    return [finding for finding in merged_findings if finding.size > min_size]


def _get_tied_names(table: Table, finding: Finding) -> tuple[Hashable, ...]:
    note = verdict.find_dependency_note(table, table.get_feature(finding.feature))
    assert isinstance(note, Note)
    return table.ties.get_tied_names(note)


def _merge_cluster(table: Table, findings: list[Finding]) -> Finding:
    """Return the largest of ``findings``, with a message that also names the features outside its own tie."""
    largest = max(findings, key=lambda finding: finding.size)
    tied_names = {largest.feature, *_get_tied_names(table, largest)}
    other_names = [finding.feature for finding in findings if finding.feature not in tied_names]
    if not other_names:
        return largest
    return largest._replace(message=f"{largest.message[:-1]} (related ties involve {format_list(other_names)}).")


def detect_extrapolation(detector_input: DetectorInput, feature: Feature) -> list[Finding]:
    """Report the verdict "misleading". Its size is the difference between the PDP's change and the realistic one."""
    context = detector_input.context
    _validate_row_count(len(context.row_indices))
    # Fitting the plausibility model costs more than the screen, and few features pass that.
    if not verdict.may_mislead(context, feature):
        return []
    model = detector_input.get_plausibility_model(feature)
    feature_verdict = verdict.compute_verdict(context, model)
    if feature_verdict.status == "unclear":
        raise CheckSkippedError("the verdict is unclear")
    departure = feature_verdict.departure
    if feature_verdict.status != "misleading" or departure is None:
        return []
    correlated_names = format_list(correlated.feature.name for correlated in model.top_correlated_features)
    message = (
        f"The PDP of {feature.name} may mislead, as it ignores the relation to {correlated_names or 'other features'}: "
        f"{_describe_departure(feature, departure)}."
    )
    size = abs(departure.pdp - departure.realistic)
    interval = None if feature.encoding.is_categorical else (departure.start, departure.stop)
    return [Finding("extrapolation", feature.name, departure.stop, size, message, interval)]


def _describe_departure(feature: Feature, departure: Departure) -> str:
    encoding = feature.encoding
    start, stop = (encoding.format_value(encoding.encode_value(value)) for value in (departure.start, departure.stop))
    hint = "read ALE instead" if departure.by_ale else "read the ICE curves of realistic rows instead"
    return (
        f"from {start} to {stop} it changes by {_format_change(departure.pdp)}, "
        f"but by {_format_change(departure.realistic)} in realistic rows; {hint}"
    )


def _format_change(change: float) -> str:
    return f"+{format_size(change)}" if change > 0 else format_size(change)
