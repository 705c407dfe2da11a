"""Computation of a report's content: which features, facts, figures and warnings it includes."""

from collections.abc import Hashable

import pandas as pd

from effect_widgets import progress, ranking
from effect_widgets.app.final_view import SharedResults
from effect_widgets.app.plan import ExplainersByName
from effect_widgets.app.state import AppState
from effect_widgets.data.features.encoding import format_number
from effect_widgets.explainer import Explainer
from effect_widgets.export.report import context_text, feature_text, tables
from effect_widgets.export.report.content import (
    Fact,
    FeatureSection,
    InteractionSection,
    ModelSection,
    ReportContent,
    ReportFigure,
    RowSection,
)
from effect_widgets.export.report.feature_results import FeatureResults, compute_feature_results, get_sampled_explainers
from effect_widgets.export.report.glossary import build_glossary, relabel_layers
from effect_widgets.notes import Note, NoteKind, format_notes, merge_notes
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.scene.surface import HeatMap
from effect_widgets.plotting.views import captions
from effect_widgets.results import Surface
from effect_widgets.settings import select_output

_DEFAULT_FEATURE_COUNT = 30
_DIAGNOSIS_WORK_FRACTION = 0.3
_SELECTION_WORK_FRACTION = 0.1
_MAX_LISTED_ROW_VALUES = 60
_MAX_LISTED_PAIRS = 5
_MAX_PLOTTED_PAIRS = 2
_PAIR_GRID_SIZE = 16
_MAX_PAIR_ROWS = 2_000
_MAX_PAIR_ROWS_WITH_MODEL_CALLS = 200
_MIN_RELATIVE_STRENGTH = 1e-6
"""Interactions up to this fraction of the largest importance are treated as zero."""

_INTRODUCTION = (
    "This report shows how the model's prediction changes when one of its inputs, called a feature, is "
    "changed. It describes the model. It does not show cause and effect in the world."
)
_INTERACTION_INTRODUCTION = (
    "Two features interact if the effect of one depends on the other. Strength is how far the pair typically "
    "moves the prediction beyond the sum of the two effects, in the same units as importance. Each map gives "
    "the mean prediction when every row is given that pair of values."
)
_NO_INTERACTIONS = "There are none among these features: their effects add up."


class ReportBuilder:
    """The builder of a report on ``features``. With None, it selects them by importance or difference, and findings."""

    def __init__(self, state: AppState, explainers: ExplainersByName, features: object) -> None:
        self._settings = state.freeze_for_export()
        self._explainers = explainers
        self._samples = get_sampled_explainers(explainers, self._settings)
        self._sampled_explainer = self._samples[self._settings.model]
        self._table = state.table
        self._includes_row = state.is_row_requested
        self._includes_fit = state.is_valid_value("observed", True) and all(
            _has_outcomes(select_output(explainer, self._settings.output)) for explainer in explainers.values()
        )
        self._requested_features: list[Hashable] = []
        if features is not None:
            self._requested_features = [feature.name for feature in self._table.resolve_features(features)]

    def build_content(self, title: str | None) -> ReportContent:
        with progress.track_subtask(0, _DIAGNOSIS_WORK_FRACTION):
            diagnoses = self._diagnose_models()
        with progress.track_subtask(_DIAGNOSIS_WORK_FRACTION, _SELECTION_WORK_FRACTION):
            comparison = self._compare_models()
            selected_names = self._requested_features or self._select_features(comparison)
        added_names = [] if self._requested_features else self._list_other_flagged_features(diagnoses, selected_names)
        completed_fraction = _DIAGNOSIS_WORK_FRACTION + _SELECTION_WORK_FRACTION
        with progress.track_subtask(completed_fraction, 1 - completed_fraction):
            all_results = self._compute_results(selected_names + added_names)
        section_numbers = {results.feature_name: number for number, results in enumerate(all_results, 1)}
        subset_text = self._describe_subset(len(selected_names), len(added_names), comparison)
        return ReportContent(
            title=str(title or f"How each feature moves {self._sampled_explainer.scope.output.label}"),
            introduction=_INTRODUCTION,
            findings_section=tables.build_findings_section(diagnoses, section_numbers),
            model_section=self._build_model_section(all_results),
            row_section=self._build_row_section(all_results) if self._includes_row else None,
            comparison_section=comparison and tables.build_comparison_section(comparison, self._table, section_numbers),
            ranking_section=tables.build_ranking_section(all_results, subset_text),
            glossary=build_glossary(all_results),
            feature_sections=[
                self._build_feature_section(section_numbers[results.feature_name], results, diagnoses)
                for results in all_results
            ],
            interaction_sections=self._build_interaction_sections(all_results),
        )

    def _diagnose_models(self) -> dict[Hashable, pd.DataFrame]:
        """Return the frame of ``diagnose_model`` for each model, on all its rows."""
        explainers = [select_output(explainer, self._settings.output) for explainer in self._explainers.values()]
        frames = progress.map_with_progress(lambda explainer: explainer.diagnose_model(), explainers)
        return dict(zip(self._explainers, frames, strict=True))

    def _compare_models(self) -> ranking.ModelComparison | None:
        """Compare the selected model with the other plotted ones, if there are any."""
        if len(self._samples) == 1:
            return None
        samples = {self._settings.model: self._sampled_explainer} | self._samples
        if self._requested_features:
            return ranking.compare_features(samples, self._requested_features)
        return ranking.compare_explainers(samples, _DEFAULT_FEATURE_COUNT)

    def _select_features(self, comparison: ranking.ModelComparison | None) -> list[Hashable]:
        if comparison:
            return ranking.select_differing_features(comparison, _DEFAULT_FEATURE_COUNT)
        explainers = [self._sampled_explainer]
        if self._settings.show_all_outputs:
            explainers = [self._sampled_explainer.for_output(name) for name in self._sampled_explainer.outputs]
        return ranking.select_top_features(explainers, _DEFAULT_FEATURE_COUNT, has_cached_curves=True)

    def _list_other_flagged_features(
        self, diagnoses: dict[Hashable, pd.DataFrame], selected_names: list[Hashable]
    ) -> list[Hashable]:
        """Return the features that have a finding and can be plotted, but are not in ``selected_names``."""
        other_names = {feature.name for feature in self._table.features} - set(selected_names)
        flagged_names = dict.fromkeys(finding.feature for finding in tables.merge_findings(diagnoses))
        return [name for name in flagged_names if name in other_names]

    def _describe_subset(
        self, selected_count: int, added_count: int, comparison: ranking.ModelComparison | None
    ) -> str:
        """Return a sentence on which features the report has, or "" if it has all."""
        feature_count = len(self._table.features)
        if selected_count + added_count == feature_count:
            return ""
        if self._requested_features:
            return f"This report has a choice of {selected_count} of {feature_count:,} features."
        subset = ranking.describe_selection(comparison, selected_count, feature_count)
        if added_count:
            subset += f", plus {added_count} with a finding"
        return f"This report has {subset}."

    def _compute_results(self, feature_names: list[Hashable]) -> list[FeatureResults]:
        search_results: SharedResults = []

        def compute_results(name: Hashable) -> FeatureResults:
            return compute_feature_results(name, self._explainers, self._settings, self._includes_fit, search_results)

        return progress.map_with_progress(compute_results, feature_names)

    def _get_output_warnings(self) -> list[Note]:
        """Return the warnings about the models' outputs, which apply to every feature."""
        notes = [note for sample in self._samples.values() for note in sample.scope.output.notes]
        return captions.filter_warning_notes(dict.fromkeys(notes))

    def _build_model_section(self, all_results: list[FeatureResults]) -> ModelSection:
        settings = self._settings
        facts = [
            context_text.describe_model(name, select_output(explainer, settings.output), self._includes_fit)
            for name, explainer in self._explainers.items()
        ]
        largest_name = max(self._samples, key=lambda name: self._explainers[name].n_rows)
        facts += context_text.describe_data(self._explainers[largest_name], self._samples[largest_name].n_rows)
        if comparison := self._describe_comparison():
            facts.append(("Compared", comparison))
        if settings.selection:
            contrast = self._sampled_explainer.contrast(settings.selection)
        else:
            contrast = None
        if sentences := context_text.describe_settings(all_results[0].effect_plot.view_data, contrast):
            facts.append(("Edited or selected", " ".join(sentences)))
        return ModelSection(facts, list(format_notes(self._get_output_warnings())))

    def _describe_comparison(self) -> str:
        """Return which parts of the report cover only one of the plotted models or outputs, or "" if none does."""
        if len(self._samples) > 1 and self._settings.plausibility:
            return f"The strip of unrealistic rows under each plot is for {self._settings.model}."
        if not self._settings.show_all_outputs:
            return ""
        subject = self._sampled_explainer.scope.output.label
        text = f"The plots have a curve for each class or output. The ranking and the sentences are about {subject}."
        if len(self._explainers) > 1:
            text += f" All but the findings are for {self._settings.model}."
        return text

    def _build_row_section(self, all_results: list[FeatureResults]) -> RowSection:
        row_index = self._settings.row
        features = self._table.displayed_features
        if len(features) > _MAX_LISTED_ROW_VALUES:
            features = [results.effect_plot.feature for results in all_results]
        values = "; ".join(f"{feature.name} = {feature.format_row_value(row_index)}" for feature in features)
        facts = context_text.describe_row(all_results[0].effect_plot.view_data, self._settings)
        facts.append(("Its values", values))
        return RowSection(self._table.row_labels.format_display_name(row_index), facts)

    def _build_feature_section(
        self, number: int, results: FeatureResults, diagnoses: dict[Hashable, pd.DataFrame]
    ) -> FeatureSection:
        figures = [_build_figure("If only this feature changes", results.effect_plot.scene)]
        if results.fit_plot:
            figures.append(_build_figure("Actual against expected", results.fit_plot.scene))
        # The glossary describes the band of the outcomes, so a caption here is always that of the first figure.
        fit_notes = [
            note for figure in figures[1:] for note in figure.scene.notes if note.kind is not NoteKind.BAND_CAPTION
        ]
        notes = merge_notes([*figures[0].scene.notes, *fit_notes])
        verdicts = {name: model.verdict for name, model in results.results_by_model.items()}
        redundant_notes = [*self._get_output_warnings(), *(verdict.dependency_note for verdict in verdicts.values())]
        warnings = tables.list_feature_warnings(diagnoses, results.feature_name, verdicts)
        warnings += format_notes(note for note in captions.filter_warning_notes(notes) if note not in redundant_notes)
        footnotes = format_notes(captions.filter_info_notes(notes))
        facts = _build_feature_facts(results)
        return FeatureSection(number, str(results.feature_name), figures, warnings, facts, " ".join(footnotes))

    def _build_interaction_sections(self, all_results: list[FeatureResults]) -> list[InteractionSection]:
        if len(all_results) == 1:
            return []
        return [self._build_interaction_section(model_name, all_results) for model_name in self._samples]

    def _build_interaction_section(self, model_name: Hashable, all_results: list[FeatureResults]) -> InteractionSection:
        title = "The strongest interactions"
        if len(self._samples) > 1:
            title += f": {model_name}"
        pair_ranking = self._rank_interactions(model_name, [results.feature_name for results in all_results])
        max_importance = max(results.results_by_model[model_name].summary.importance for results in all_results)
        top_pairs = pair_ranking[pair_ranking["strength"] > _MIN_RELATIVE_STRENGTH * max_importance].head(
            _MAX_LISTED_PAIRS
        )
        if top_pairs.empty:
            return InteractionSection(title, _NO_INTERACTIONS, [], [], [pair_ranking.attrs["note"]])
        pairs = list(zip(top_pairs["feature"], top_pairs["other"], strict=True))
        span = 10 * top_pairs["strength"].max()
        strengths = [
            (_format_pair_name(pair), format_number(strength, span))
            for pair, strength in zip(pairs, top_pairs["strength"], strict=True)
        ]
        scenes = {
            _format_pair_name(pair): self._compute_pair_scene(model_name, pair) for pair in pairs[:_MAX_PLOTTED_PAIRS]
        }
        figures = [_build_figure(pair_name, scene) for pair_name, scene in scenes.items()]
        notes = merge_notes(note for scene in scenes.values() for note in captions.filter_info_notes(scene.notes))
        footnotes = [" ".join(format_notes(notes)), pair_ranking.attrs["note"]]
        return InteractionSection(title, _INTERACTION_INTRODUCTION, strengths, figures, footnotes)

    def _rank_interactions(self, model_name: Hashable, feature_names: list[Hashable]) -> pd.DataFrame:
        explainer = select_output(self._explainers[model_name], self._settings.output)
        # Each pair needs predictions at 256 grid points, which would dominate the run time if the model is called.
        engine = explainer.scope.selected_engine
        calls_model = engine and engine.name in ("generic", "pipeline")
        if calls_model:
            max_rows = _MAX_PAIR_ROWS_WITH_MODEL_CALLS
        else:
            max_rows = _MAX_PAIR_ROWS
        return explainer.interactions(among=feature_names, max_rows=max_rows)

    def _compute_pair_scene(self, model_name: Hashable, pair: tuple[Hashable, Hashable]) -> Scene:
        explainer = self._samples[model_name]
        grids = [explainer.grid(name, _PAIR_GRID_SIZE, spacing="auto") for name in pair]
        surface = explainer.pdp(pair, grid=grids)
        assert isinstance(surface, Surface)
        return HeatMap(surface).scene


def _has_outcomes(explainer: Explainer) -> bool:
    """Return whether y can be put on the scale of the output, which log-odds, for example, prevent."""
    try:
        explainer.scope.compute_outcomes()
    except ValueError:
        return False
    return True


def _format_pair_name(pair: tuple[Hashable, Hashable]) -> str:
    return f"{pair[0]} and {pair[1]}"


def _build_figure(caption: str, scene: Scene) -> ReportFigure:
    return ReportFigure(caption, relabel_layers(scene))


def _build_feature_facts(results: FeatureResults) -> list[Fact]:
    models = results.results_by_model
    # A warning shows the other verdicts. With one model, the ranking has all that "sound" says.
    statuses = ("harmless", "unclear") if len(models) == 1 else ("harmless", "unclear", "sound")
    verdicts = {name: model.verdict for name, model in models.items() if model.verdict.status in statuses}
    descriptions_by_term = {
        "Effect": {name: feature_text.describe_effect(model) for name, model in models.items()},
        "Direction": {name: feature_text.describe_monotonicity(model) for name, model in models.items()},
        "Verdict": {name: verdict.message for name, verdict in verdicts.items()},
    }
    lines_by_term = {term: tables.label_by_model(texts, list(models)) for term, texts in descriptions_by_term.items()}
    if results.fit_plot:
        lines_by_term["Fit"] = feature_text.describe_fit(results.fit_plot.view_data)
    return [("" if index else term, line) for term, lines in lines_by_term.items() for index, line in enumerate(lines)]
