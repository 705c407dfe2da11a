"""Plain-text descriptions of a report's models, data, settings and selected row, for a non-specialist."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator
from effect_widgets.data.dependencies.one_hot import DROPPED_CATEGORY
from effect_widgets.data.features.encoding import format_number
from effect_widgets.data.tables.table import Table
from effect_widgets.explainer import Explainer
from effect_widgets.export.report.content import Fact
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.libraries import is_pipeline
from effect_widgets.plotting.views import roles, selection_text
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.settings import Settings
from effect_widgets.validation import format_list

_MIN_CONTRAST_ROWS = 20


def describe_model(model_name: Hashable, explainer: Explainer, includes_outcomes: bool) -> Fact:
    scope = explainer.scope
    model_type = _format_model_type(scope.member_models[0])
    if len(scope.member_models) > 1:
        model_type = f"The mean of {len(scope.member_models)} models; the first is {model_type}"
    means = _describe_means(explainer, includes_outcomes)
    text = f"{model_type[0].upper()}{model_type[1:]}. It predicts {scope.output.label}. {means}"
    if scope.refits:
        text += f" It was refitted {scope.refits.config.refit_count} times for the bands."
    term = "Model" if model_name is None else str(model_name)
    return term, text


def _format_model_type(model: Estimator) -> str:
    if is_pipeline(model):
        return ", then ".join(_format_model_type(step) for _, step in model.steps if step not in (None, "passthrough"))
    if hasattr(model, "__name__"):
        if model.__name__ == "<lambda>":
            return "a function"
        return f"the function {model.__name__}"
    return create_adapter(model).get_class_name()


def _describe_means(explainer: Explainer, includes_outcomes: bool) -> str:
    """Describe the weighted mean prediction and, if there are outcomes, the mean outcome of the same rows."""
    scope = explainer.scope
    row_indices = scope.segment.sample_row_indices(scope.n_rows)
    predictions = explainer.predictions()
    if includes_outcomes:
        outcomes = scope.compute_outcomes()[row_indices]
    else:
        outcomes = np.full(len(row_indices), np.nan)
    if np.isfinite(outcomes).any():
        is_valid = np.isfinite(predictions + outcomes)
    else:
        is_valid = np.isfinite(predictions)
    weights = scope.table.get_row_weights(row_indices)[is_valid]
    mean_prediction = float(np.average(predictions[is_valid], weights=weights))
    mean_outcome = float(np.average(outcomes[is_valid], weights=weights))
    text = f"Over {is_valid.sum():,} rows the mean prediction is {format_number(mean_prediction)}"
    if not np.isfinite(mean_outcome):
        return f"{text}."
    text += f", and the actual mean is {format_number(mean_outcome)}."
    return " ".join([text, *map(str, scope.output.calibration_notes)])


def describe_data(explainer: Explainer, sample_size: int) -> list[Fact]:
    table = explainer.scope.table
    noun = "feature" if len(table.features) == 1 else "features"
    text = f"{table.n_rows:,} rows and {len(table.features):,} {noun}."
    if sample_size < explainer.n_rows:
        text += f" The effects rest on a random sample of {sample_size:,} rows."
    if table.exposure is not None:
        text += f" Predictions are rates for one unit of {table.exposure_name}, and means are weighted by it."
    if table.sample_weight is not None:
        text += " Means use the rows' weights."
    facts = [("Data", text)]
    if sentences := _describe_fixed_features(table):
        facts.append(("Not varied", " ".join(sentences)))
    if sentences := _describe_column_dependencies(table):
        facts.append(("Linked columns", " ".join(sentences)))
    return facts


def _describe_fixed_features(table: Table) -> list[str]:
    names_by_cause: dict[str, list[Hashable]] = {}
    for feature in table.displayed_features:
        if feature.fixed_reason:
            names_by_cause.setdefault(feature.fixed_reason.cause, []).append(feature.name)
    return [f"{format_list(names)}: {cause}." for cause, names in names_by_cause.items()]


def _describe_column_dependencies(table: Table) -> list[str]:
    sentences = []
    for column in table.dependencies.derived_columns:
        source_names = table.dependencies.format_column_names(sorted(column.source_indices))
        sentences.append(f"{table.column_names[column.column_index]} is recomputed from {source_names}.")
    one_hot_features = [feature for feature in table.features if len(feature.edited_column_indices) > 1]
    if one_hot_features:
        feature_names = format_list(feature.name for feature in one_hot_features)
        sentences.append(f"Several yes-or-no columns make up each of {feature_names}.")
    if any(DROPPED_CATEGORY in feature.encoding.categories for feature in one_hot_features):
        sentences.append(f"The level {DROPPED_CATEGORY} is the one that has no column of its own.")
    return sentences


def describe_settings(view_data: ViewData, contrast: pd.DataFrame | None) -> list[str]:
    """Describe the settings that change the curves. ``contrast`` is that of the selected rows, if there are any."""
    settings = view_data.settings
    sentences = []
    if settings.selection:
        sentences += _describe_selection(view_data, contrast)
    elif settings.regions:
        sentences.append("The rows are coloured by groups in which their curves agree.")
    elif settings.color_by is not None:
        sentences.append(f"The rows are coloured by {settings.color_by}.")
    if settings.slopes:
        sentences.append("The curves of numeric features show slopes: the change in the prediction for one unit.")
    if settings.anchor is not None:
        relation = "ratio to" if settings.ratio else "change from"
        subject = "The other curves" if settings.slopes else "The curves"
        sentences.append(f"{subject} show the {relation} the prediction at one value, which each plot names.")
    return sentences + _describe_edits(view_data.table, settings)


def _describe_selection(view_data: ViewData, contrast: pd.DataFrame | None) -> list[str]:
    if contrast is None:
        return [f"{len(view_data.settings.selection):,} rows were selected."]
    sentences = [selection_text.format_selection_count(view_data, contrast)]
    compared_count = contrast.attrs["n_inside"]
    if compared_count:
        sentences.append("Those rows have an average curve of their own.")
    if compared_count >= _MIN_CONTRAST_ROWS and len(contrast):
        rules = [
            f"{rule} ({selected_fraction:.0%} against {unselected_fraction:.0%})"
            for rule, selected_fraction, unselected_fraction in contrast.to_numpy()
        ]
        other_rows = selection_text.format_other_rows(view_data)
        sentences.append(f"What sets them apart from {other_rows}: {'; '.join(rules)}.")
    return sentences


def _describe_edits(table: Table, settings: Settings) -> list[str]:
    sentences = []
    for row_index, edits in (settings.pinned_edits | {settings.row: settings.edits}).items():
        for feature_name, value in edits.items():
            feature = table.get_feature(feature_name)
            original_value = feature.format_row_value(row_index)
            edited_value = feature.encoding.format_value(feature.encoding.encode_value(value))
            row_name = table.row_labels.format_display_name(row_index)
            sentences.append(f"For {row_name}, {feature_name} was edited from {original_value} to {edited_value}.")
    return sentences


def describe_row(view_data: ViewData, settings: Settings) -> list[Fact]:
    """Describe the selected row's prediction, outcome and crossings, and the edited and pinned rows' predictions."""
    profile = view_data.get_required_result(roles.PROFILE, settings.model)
    facts = [("Predicted", format_number(profile.predicted))]
    outcome = profile.observed
    if outcome is not None:
        facts.append(("Actual", format_number(outcome) if isinstance(outcome, float) else str(outcome)))
    for role in (roles.WHAT_IF, roles.PINNED_PROFILE):
        for other_profile in view_data.get_results_by_key(role).values():
            facts.append((other_profile.row_name, f"predicted {format_number(other_profile.predicted)}"))
    crossings = view_data.get_result(roles.CROSSINGS)
    if crossings is not None:
        facts.append(("What would change it", _describe_crossings(view_data.table, crossings)))
    return facts


def _describe_crossings(table: Table, crossings: pd.DataFrame) -> str:
    sentences = [crossings.attrs["note"]]
    for crossing in crossings.itertuples():
        encoding = table.get_feature(crossing.feature).encoding
        new_value = encoding.format_exact_value(encoding.encode_value(crossing.new_value))
        qualifier = "" if crossing.plausible else " (unrealistic)"
        sentences.append(f"{crossing.feature} to {new_value}{qualifier}.")
    return " ".join(sentences)
