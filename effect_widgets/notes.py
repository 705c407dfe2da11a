"""Notes as structured data, and their templates.

Code selects, merges and hides notes by ``kind``, ``severity`` and ``fields``, and formats them only for display.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from string import Formatter
from typing import Self

type FieldValue = str | int | float | Note


class Severity(StrEnum):
    """Whether a note is informational or requires an action from the user."""

    INFO = auto()
    WARNING = auto()


class NoteKind(StrEnum):
    """The condition that a note reports. Each kind has an entry in ``TEMPLATES``."""

    # Features
    CONSTANT_FEATURE = auto()
    CATEGORIES_TRUNCATED = auto()
    STORED_AS_TEXT = auto()
    MISSING_POINT_CODE = auto()
    ONE_HOT_GROUP = auto()
    DEPENDENT_COLUMN_VARIED = auto()
    DERIVED_COLUMNS = auto()
    EXCLUSIVE_COLUMNS = auto()
    EXACT_DEPENDENCY = auto()

    # Models
    PREDICTION_MISMATCH = auto()
    NOT_CALIBRATED = auto()
    BEST_ITERATION_IGNORED = auto()
    FIXED_EFFECTS_ONLY = auto()
    DECLARED_WEIGHTS = auto()
    CONFLICTING_WEIGHTS = auto()
    FIT_WEIGHTS_UNKNOWN = auto()
    ABSORBED_EFFECTS_OMITTED = auto()
    OFFSET_OMITTED = auto()
    REFITS_REPLACED = auto()
    REFIT_BAND_SINGLE_UNIT = auto()

    # Effects
    NON_FINITE_WHEN_MISSING = auto()
    BINS_OMIT_MISSING = auto()
    BINS_OMIT_OUT_OF_RANGE = auto()
    BINS_OMIT_MISSING_AND_OUT_OF_RANGE = auto()
    BINS_OMIT_MISSING_ONE_FEATURE = auto()
    BINS_OMIT_MISSING_MANY_FEATURES = auto()
    BINS_MERGED = auto()
    SENTINELS_BINNED_APART = auto()
    EMPTY_CATEGORIES_OMITTED = auto()
    STEP_OMITS_MISSING = auto()
    RATIOS_REPLACED = auto()
    RATIO_OMITS_ZERO_ROWS = auto()
    BAND_NOT_ESTIMABLE = auto()
    NO_VALUES_TO_COMPARE = auto()
    GRID_TOO_COARSE = auto()

    # Bands
    OUTCOME_SAMPLING_BAND = auto()
    ROW_SAMPLING_BAND = auto()
    GROUP_SAMPLING_BAND = auto()
    GROUP_OUTCOME_SAMPLING_BAND = auto()
    TIME_BLOCK_SAMPLING_BAND = auto()
    TIME_BLOCK_OUTCOME_SAMPLING_BAND = auto()
    DELTA_METHOD_BAND = auto()
    INDEPENDENT_DELTA_METHOD_BAND = auto()
    REFIT_BAND = auto()
    GROUPED_REFIT_BAND = auto()
    MODEL_RANGE_BAND = auto()
    BAND_CAPTION = auto()
    METHOD_BAND_CAPTION = auto()

    # Plots
    NOT_DRAWN = auto()
    ESTIMATE_INTERVAL = auto()
    NO_ESTIMATE_INTERVAL = auto()
    ESTIMATE_WARNING = auto()
    THRESHOLD_HIDDEN = auto()
    ICE_SAMPLED = auto()
    ZOOMED_IN = auto()
    MISSING_BAR_CLIPPED = auto()
    REFITS_PENDING = auto()
    NO_REGIONS = auto()
    EMPTY_CELLS_HATCHED = auto()
    RANKING_TRUNCATED = auto()
    SMALL_GROUPS_HIDDEN = auto()


TEMPLATES: dict[NoteKind, str] = {
    NoteKind.CONSTANT_FEATURE: "{feature} is always {value}, so the data shows no effect.",
    NoteKind.CATEGORIES_TRUNCATED: "Showing the {shown_count} most frequent of {total_count:,} levels.",
    NoteKind.STORED_AS_TEXT: "{feature} is shown as levels, since {reason} for a curve.",
    NoteKind.MISSING_POINT_CODE: "{feature} is missing as {codes}. The missing point uses {code}.",
    NoteKind.ONE_HOT_GROUP: "{feature} sets the dummies {columns}.",
    NoteKind.DEPENDENT_COLUMN_VARIED: "{feature} is varied alone here, although {dependency}.",
    NoteKind.DERIVED_COLUMNS: "Recomputed to follow it: {columns}.",
    NoteKind.EXCLUSIVE_COLUMNS: (
        "{columns} and {last_column} are never on together, so varying one alone makes rows unlike any in X. {hint}."
    ),
    NoteKind.EXACT_DEPENDENCY: (
        "{columns} and {last_column} are exactly tied in all or nearly all rows of X, so varying one alone makes rows "
        "unlike those. {hint}."
    ),
    NoteKind.PREDICTION_MISMATCH: (
        "The predictions do not match y: in {row_count} rows they are {predicted_range}, and y is {observed_range}. "
        "If X is raw but the model was fitted on scaled or encoded columns, give transform=. For a log target, give "
        "response=np.exp; for counts over time, exposure=. Or y may belong to other rows."
    ),
    NoteKind.NOT_CALIBRATED: "The predictions are not calibrated to y, because the model was fitted with {settings}.",
    NoteKind.BEST_ITERATION_IGNORED: (
        "Like its predict, this uses all {round_count} rounds. For the best, pass booster[:{best_round_count}]."
    ),
    NoteKind.FIXED_EFFECTS_ONLY: "The curves are of the fixed effects only, so the groups do not move them.",
    NoteKind.DECLARED_WEIGHTS: "The rows have the weights of the fit. Give sample_weight= to use others.",
    NoteKind.CONFLICTING_WEIGHTS: (
        "The models were fitted with different weights, so the rows are weighted equally. Give sample_weight= to "
        "choose."
    ),
    NoteKind.FIT_WEIGHTS_UNKNOWN: (
        "The model was fitted with {weight_name}, but these rows could not be matched to its training rows, so each "
        "counts once. Pass sample_weight= if they have weights too."
    ),
    NoteKind.ABSORBED_EFFECTS_OMITTED: (
        "The curves leave out the fit's {effects}, so only their differences are meaningful."
    ),
    NoteKind.OFFSET_OMITTED: "The curves leave out the fit's offset.",
    NoteKind.REFITS_REPLACED: (
        "{failure_count} of the halves could not be fitted and were replaced, so the band may be too narrow: {reason}."
    ),
    NoteKind.REFIT_BAND_SINGLE_UNIT: (
        "{subject} occurs in only one training row or group, so refits cannot show its uncertainty, and its band is "
        "too narrow."
    ),
    NoteKind.NON_FINITE_WHEN_MISSING: "The model's prediction is not finite where {feature} is missing.",
    NoteKind.BINS_OMIT_MISSING: "The bins leave out {missing_count:rows} with {feature} missing.",
    NoteKind.BINS_OMIT_OUT_OF_RANGE: "The bins leave out {out_of_range_count:rows} outside the bins.",
    NoteKind.BINS_OMIT_MISSING_AND_OUT_OF_RANGE: (
        "The bins leave out {missing_count:rows} with {feature} missing and {out_of_range_count:rows} outside the bins."
    ),
    NoteKind.BINS_OMIT_MISSING_ONE_FEATURE: "The bins leave out the rows with {feature} missing.",
    NoteKind.BINS_OMIT_MISSING_MANY_FEATURES: "The bins leave out the rows with that feature missing.",
    NoteKind.BINS_MERGED: (
        "Bins without enough rows have joined a neighbour, which leaves {bin_count} of {requested_count}."
    ),
    NoteKind.SENTINELS_BINNED_APART: (
        "In {feature}, {codes} may mean missing, and shares no bin with other values.{hint}"
    ),
    NoteKind.EMPTY_CATEGORIES_OMITTED: "{category_count} levels that hold no rows are left out.",
    NoteKind.STEP_OMITS_MISSING: "The step leaves out {missing_count:rows} with {feature} missing.",
    NoteKind.RATIOS_REPLACED: (
        "Ratios need positive values, which this feature's curves do not have, so the figure shows differences."
    ),
    NoteKind.RATIO_OMITS_ZERO_ROWS: "No ratio exists for {row_count:rows} predicted as 0 at the anchor.",
    NoteKind.BAND_NOT_ESTIMABLE: (
        "Where the band is missing, the data do not determine the curve: the fit's design matrix is rank-deficient."
    ),
    NoteKind.NO_VALUES_TO_COMPARE: "{feature} is left out, since it has no two values to compare.",
    NoteKind.GRID_TOO_COARSE: (
        "Most of this feature's effect lies between or outside these points. Ask for a finer grid to see it."
    ),
    NoteKind.OUTCOME_SAMPLING_BAND: "95% bands cover the sampling of rows",
    NoteKind.ROW_SAMPLING_BAND: "95% bands cover the sampling of rows, not refitting the model",
    NoteKind.GROUP_SAMPLING_BAND: "95% bands cover the sampling of groups of rows, not refitting the model",
    NoteKind.GROUP_OUTCOME_SAMPLING_BAND: "95% bands cover the sampling of groups of rows",
    NoteKind.TIME_BLOCK_SAMPLING_BAND: "95% bands cover the sampling of blocks of time, not refitting the model",
    NoteKind.TIME_BLOCK_OUTCOME_SAMPLING_BAND: "95% bands cover the sampling of blocks of time",
    NoteKind.DELTA_METHOD_BAND: (
        "95% bands cover the fit's coefficients, by the delta method on its {covariance_type} covariance matrix"
    ),
    NoteKind.INDEPENDENT_DELTA_METHOD_BAND: (
        "95% bands cover the fit's coefficients, by the delta method on its {covariance_type} covariance matrix, "
        "which treats rows as independent. For a time series, fit with cov_type='HAC'"
    ),
    NoteKind.REFIT_BAND: "95% bands cover refitting the model, from {resample_count} halves of {row_count:,} rows",
    NoteKind.GROUPED_REFIT_BAND: (
        "95% bands cover refitting the model, from {resample_count} halves of {group_count:,} groups of "
        "{row_count:,} rows"
    ),
    NoteKind.MODEL_RANGE_BAND: "bands run from the lowest to the highest of the {model_count} models",
    NoteKind.BAND_CAPTION: "{band}.",
    NoteKind.METHOD_BAND_CAPTION: "{methods}: {band}.",
    NoteKind.NOT_DRAWN: "No {subject}: {reason}.",
    NoteKind.ESTIMATE_INTERVAL: "Bars are {percent}% intervals: {method}.",
    NoteKind.NO_ESTIMATE_INTERVAL: "A point without a bar has no interval: {reason}.",
    NoteKind.ESTIMATE_WARNING: "{text}",
    NoteKind.THRESHOLD_HIDDEN: "The threshold is drawn only beside curves of predictions, not of changes.",
    NoteKind.ICE_SAMPLED: "Each ICE is a sample of up to {row_count} rows.",
    NoteKind.ZOOMED_IN: "Zoomed in: the highest and lowest 5% of the curves may leave the plot.",
    NoteKind.MISSING_BAR_CLIPPED: "{feature} is missing in {fraction} of the data; that bar is cut short.",
    NoteKind.REFITS_PENDING: "The bands will appear once the model has been refitted.",
    NoteKind.NO_REGIONS: "No regions: the curves have much the same shape.",
    NoteKind.EMPTY_CELLS_HATCHED: "Hatched cells hold no data.",
    NoteKind.RANKING_TRUNCATED: "The largest {shown_count} of {total_count:,}.",
    NoteKind.SMALL_GROUPS_HIDDEN: "Groups of under {min_row_count} rows are not shown.",
}
"""``str.format`` templates. The format spec ``rows`` renders a count as "1 row" or "1,200 rows"."""

_WARNING_KINDS = frozenset(
    {
        NoteKind.EXACT_DEPENDENCY,
        NoteKind.PREDICTION_MISMATCH,
        NoteKind.ESTIMATE_WARNING,
        NoteKind.EXCLUSIVE_COLUMNS,
        NoteKind.REFIT_BAND_SINGLE_UNIT,
        NoteKind.REFITS_REPLACED,
        NoteKind.CONFLICTING_WEIGHTS,
        NoteKind.FIT_WEIGHTS_UNKNOWN,
    }
)
SAMPLING_BAND_KINDS = frozenset(
    {
        NoteKind.OUTCOME_SAMPLING_BAND,
        NoteKind.ROW_SAMPLING_BAND,
        NoteKind.GROUP_SAMPLING_BAND,
        NoteKind.GROUP_OUTCOME_SAMPLING_BAND,
        NoteKind.TIME_BLOCK_SAMPLING_BAND,
        NoteKind.TIME_BLOCK_OUTCOME_SAMPLING_BAND,
    }
)
"""The bands that are computed from the sampling of rows, not from several models."""
CONFIDENCE_BAND_KINDS = frozenset(
    {
        NoteKind.DELTA_METHOD_BAND,
        NoteKind.INDEPENDENT_DELTA_METHOD_BAND,
        NoteKind.REFIT_BAND,
        NoteKind.GROUPED_REFIT_BAND,
    }
)
"""The bands that cover fitting the model to other data, as the intervals of ``estimate_effects`` do."""


class _NoteFormatter(Formatter):
    """A formatter that adds the format spec ``rows``."""

    def format_field(self, value: object, format_spec: str) -> str:
        if format_spec != "rows":
            return format(value, format_spec)
        noun = "row" if value == 1 else "rows"
        return f"{value:,} {noun}"


@dataclass(frozen=True)
class Note:
    """A message about a result or a plot. Two notes are equal if their kinds and fields are."""

    kind: NoteKind
    fields: tuple[tuple[str, FieldValue], ...] = ()
    """The template's arguments as (name, value) pairs, sorted by name."""

    @classmethod
    def create(cls, kind: NoteKind, **fields: FieldValue) -> Self:
        """Create a note of ``kind`` with ``fields`` as its template's arguments."""
        return cls(kind, tuple(sorted(fields.items())))

    @property
    def severity(self) -> Severity:
        """The severity of this note's kind."""
        if self.kind in _WARNING_KINDS:
            return Severity.WARNING
        return Severity.INFO

    def get_field(self, name: str) -> FieldValue:
        """Return the value of the field ``name``."""
        return dict(self.fields)[name]

    def format_text(self) -> str:
        """Return the text to display."""
        return _NoteFormatter().vformat(TEMPLATES[self.kind], (), dict(self.fields))

    def format_clause(self) -> str:
        """Return the text without its final period, for use in a list."""
        return self.format_text().rstrip(".")

    def __str__(self) -> str:
        return self.format_text()


@dataclass(frozen=True)
class FixedReason:
    """The reason that a column cannot be varied, with an optional hint on how to enable that."""

    cause: str
    hint: str = ""

    def __str__(self) -> str:
        if self.hint:
            return f"{self.cause}; {self.hint}"
        return self.cause


def format_notes(notes: Iterable[Note]) -> list[str]:
    """Return the text of each of ``notes``."""
    return [note.format_text() for note in notes]


def merge_notes(notes: Iterable[Note | None]) -> tuple[Note, ...]:
    """Drop None and duplicates from ``notes``, and replace several ``BINS_OMIT_MISSING`` notes with one summary."""
    unique_notes = dict.fromkeys(filter(None, notes))
    missing_notes = [note for note in unique_notes if note.kind is NoteKind.BINS_OMIT_MISSING]
    if len(missing_notes) < 2:
        return tuple(unique_notes)
    features = {note.get_field("feature") for note in missing_notes}
    if len(features) == 1:
        summary = Note.create(NoteKind.BINS_OMIT_MISSING_ONE_FEATURE, feature=features.pop())
    else:
        summary = Note(NoteKind.BINS_OMIT_MISSING_MANY_FEATURES)
    other_notes = [note for note in unique_notes if note not in missing_notes]
    return (*other_notes, summary)
