"""States the findings and differences of the overview, what was checked, and what a click on a tile opens."""

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from effect_widgets.data.features.encoding import format_number
from effect_widgets.plotting.scene.overview import Difference, NamedFinding, Overview
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.series import format_series_name
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results.findings import FindingKind
from effect_widgets.settings import OpenedTile
from effect_widgets.validation import format_list

_METHODS_BY_KIND: dict[FindingKind, tuple[str, ...]] = {
    "leakage": ("pdp", "observed"),
    "misfit": ("m_plot", "observed"),
    "extrapolation": ("pdp", "ale"),
}
"""The curves that show a finding, for the kinds that need more than the PDP."""


def format_diagnosis_status(view_data: ViewData, overview: Overview) -> str:
    """State how many features have findings, and which models have not been checked."""
    sentences = [*_describe_findings_count(view_data, overview), *_describe_unchecked_models(view_data)]
    if view_data.settings.rank_by != overview.ranking.rank_by:
        sentences.append("Without that ranking, the order is by PDP.")
    return " ".join(sentences)


def _describe_findings_count(view_data: ViewData, overview: Overview) -> list[str]:
    checked_names = list(view_data.get_results_by_key(roles.FINDINGS))
    if not checked_names:
        return []
    subject = ""
    if view_data.settings.show_all_outputs:
        subject = f" for {view_data.settings.output}, the only output checked"
    elif len(checked_names) < len(view_data.row_counts_by_model):
        subject = f" for {format_list(checked_names)}"
    feature_count = len(overview.ranking.findings_by_feature)
    if not feature_count:
        return [f"The checks named below found nothing{subject}. That is no sign-off."]
    sentence = f"Suspected faults in {feature_count:,} {'feature' if feature_count == 1 else 'features'}{subject}."
    page_features = {tile.feature_name for tile in overview.tiles}
    other_page_count = len(
        overview.ranking.findings_by_feature.keys() & overview.scores_by_feature.keys() - page_features
    )
    if not other_page_count:
        return [sentence]
    hint = "" if view_data.settings.rank_by == "findings" else ": rank by findings to see them first"
    return [sentence, f"Other pages have {other_page_count:,} of them{hint}."]


def _describe_unchecked_models(view_data: ViewData) -> list[str]:
    settings = view_data.settings
    model_names = list(view_data.row_counts_by_model) if view_data.draws_several_models else [settings.model]
    names_by_template: dict[str, list[Hashable]] = {}
    for name in model_names:
        key = (roles.FINDINGS, name)
        if key in view_data.results:
            continue
        if key in view_data.failures:
            template = "Not checked for faults{}, since the check failed."
        elif key in view_data.pending_keys:
            template = "Not yet checked for faults{}."
        else:
            template = "Not checked for faults{}, since each call of the model is slow. Rank by findings to check."
        names_by_template.setdefault(template, []).append(name)
    return [
        template.format(f" ({format_list(names)})" if len(model_names) > 1 else "")
        for template, names in names_by_template.items()
    ]


def list_page_findings(view_data: ViewData, overview: Overview) -> list[str]:
    """List the sentences about the features on this page, and about the columns without a tile, most serious first."""
    hidden_features = overview.scores_by_feature.keys() - {tile.feature_name for tile in overview.tiles}
    findings = [item for item in overview.ranking.findings if item.finding.feature not in hidden_features]
    return _format_findings(view_data, findings)


def _format_findings(view_data: ViewData, findings: list[NamedFinding]) -> list[str]:
    return _format_by_model(view_data, [(item.model_name, item.finding.message) for item in findings])


def _format_by_model(view_data: ViewData, named_texts: list[tuple[Hashable, str]]) -> list[str]:
    """Prefix each distinct text with the series that have it, if the view has several."""
    names_by_text: dict[str, list[str]] = {}
    for model_name, text in named_texts:
        names_by_text.setdefault(text, []).append(format_series_name(view_data, model_name))
    return [f"For {', '.join(names)}: {text}" if any(names) else text for text, names in names_by_text.items() if text]


def list_frame_notes(view_data: ViewData, role: roles.Role[pd.DataFrame]) -> list[str]:
    """List the notes of the frames with ``role``, which state what was checked or compared."""
    frames = view_data.get_results_by_key(role)
    return _format_by_model(view_data, [(name, frame.attrs.get("note", "")) for name, frame in frames.items()])


def build_opened_tile(view_data: ViewData, overview: Overview, feature_name: Hashable) -> OpenedTile | None:
    """Return what the tile of ``feature_name`` opens: its difference, or else its first finding. None without both."""
    settings = view_data.settings
    tile = OpenedTile(feature_name, settings.output, settings.model, dict(view_data.version_tokens), ("pdp",))
    if findings := overview.ranking.findings_by_feature.get(feature_name):
        model_name, finding = findings[0]
        tile = replace(
            tile,
            model=model_name if view_data.draws_several_models else settings.model,
            methods=_METHODS_BY_KIND.get(finding.kind, tile.methods),
            x=finding.x,
            interval=finding.interval,
            finding_sentences=tuple(_format_findings(view_data, findings)),
        )
    difference = overview.ranking.differences_by_feature.get(feature_name)
    if difference is None or difference.x is None:
        return tile if findings else None
    sentence = _format_difference(view_data, feature_name, difference)
    return replace(
        tile, model=settings.model, methods=("pdp",), x=difference.x, interval=None, difference_sentence=sentence
    )


def _format_difference(view_data: ViewData, feature_name: Hashable, difference: Difference) -> str:
    encoding = view_data.table.get_feature(feature_name).encoding
    location = encoding.format_value(encoding.encode_value(difference.x))
    sample_text = ""
    if view_data.sample_size < max(view_data.row_counts_by_model.values()):
        sample_text = f" (in a sample of {view_data.sample_size:,} rows)"
    size = abs(difference.difference)
    direction = "above" if difference.difference > 0 else "below"
    return (
        f"The shapes differ most at {feature_name} = {location}, where the PDP of {difference.model_name} minus that "
        f"of {view_data.settings.model} is {format_number(size, 10 * size)} {direction} its mean{sample_text}."
    )
