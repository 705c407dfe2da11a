"""The scope of an ``Explainer``: which model, output and rows it explains."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.row_groups import RowGroups
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.intervals.bootstrap import (
    DEFAULT_REFIT_COUNT,
    MAX_REFIT_COUNT,
    BootstrapConfig,
    BootstrapRefits,
    get_default_refits,
    validate_refittable,
)
from effect_widgets.effects.model_handle import ModelHandle
from effect_widgets.models.callable_model import ModelOutput, OutputKind
from effect_widgets.models.fit_detection import FitMonitor
from effect_widgets.models.outcomes.values import compute_outcome_values
from effect_widgets.models.refitting import RefitError
from effect_widgets.prediction.engines.factory import EngineChoice
from effect_widgets.prediction.predictor import ModelOptions
from effect_widgets.prediction.predictor_group import PredictorGroup
from effect_widgets.prediction.session import PredictionSession, PredictionSource, run_in_session
from effect_widgets.validation import is_integer


class ScopeChanges(TypedDict, total=False):
    """The fields of ``ExplainerScope`` that ``Explainer.replace_scope`` accepts."""

    segment: Segment
    n_rows: int
    output_name: Hashable
    refits: BootstrapRefits | None
    session: PredictionSource | None
    caches_all_rows: bool


@dataclass(frozen=True, eq=False)
class ExplainerScope:
    """The whole state of an ``Explainer``, as an immutable value.

    Its properties are all that the widget, the plots and the report know about a model. They leave ``handle`` alone.
    """

    handle: ModelHandle
    segment: Segment
    n_rows: int
    """The size of the seeded sample of ``segment`` that results are computed from."""
    output_name: Hashable = None
    """None selects the model's default output."""
    refits: BootstrapRefits | None = None
    session: PredictionSource | None = None
    """The session that every call joins. With None, each call opens its own."""
    caches_all_rows: bool = False
    """As ``EffectContext.caches_all_rows``."""

    @property
    def table(self) -> Table:
        """The table that ``segment`` is part of."""
        return self.handle.table

    @property
    def model(self) -> object:
        """The user's model, or their list of models."""
        return self.handle.model

    @property
    def member_models(self) -> list[object]:
        """The models whose predictions are averaged: those of a list, or else the one model."""
        return self.handle.member_models

    @property
    def model_options(self) -> ModelOptions:
        """The options that control how the model is called."""
        return self.handle.options

    @property
    def has_model_bands(self) -> bool:
        """Whether bands come from refits or a list of models, rather than from the sampling of rows."""
        return self.refits is not None or len(self.member_models) > 1

    @property
    def outputs(self) -> list[ModelOutput]:
        """All the outputs of the model."""
        return self.handle.predictor.model.outputs

    @property
    def output(self) -> ModelOutput:
        """The output being explained."""
        return self.handle.predictor.model.get_output(self.output_name)

    @property
    def output_kind(self) -> OutputKind:
        """What the outputs are, such as probabilities."""
        return self.handle.predictor.model.output_kind

    @property
    def stored_output_count(self) -> int:
        """The number of values that one prediction occupies in the cache."""
        return self.handle.predictor.output_count

    @property
    def selected_engine(self) -> EngineChoice | None:
        """The engine if it has been selected. Unlike ``Explainer.engine``, this never waits for the compiler."""
        return self.handle.predictor.engine_selector.engine_choice

    @property
    def calls_model(self) -> bool:
        """Whether the engine of any member model or refit predicts by calling that model."""
        return any(predictor.engine_selector.calls_model for predictor in self.get_predictors().predictors)

    @property
    def model_key(self) -> Hashable:
        """A key that is equal for scopes that share a model, a table and cached predictions."""
        return id(self.handle)

    @property
    def fit_monitor(self) -> FitMonitor:
        """The detector of a running fit of the model. Scopes with the same ``model_key`` share it."""
        return self.handle

    def validate_output(self) -> None:
        """Raise ``ValueError`` unless the model has ``output_name``. The first call also validates the model."""
        self.handle.predictor.model.get_output(self.output_name)

    def has_plausibility_model(self, feature: Feature) -> bool:
        """Return whether the plausibility model of ``feature`` is already fitted."""
        return self.handle.has_plausibility_model(feature)

    def fit_plausibility_model(self, feature: Feature) -> None:
        """Fit the plausibility model of ``feature`` unless it is cached. This does not call the user's model."""
        self.handle.get_plausibility_model(feature)

    def is_version_current(self, version_token: object) -> bool:
        """Return whether the model is still in the version of ``version_token``, without calling it."""
        return self.handle.is_token_current(version_token)

    def get_predictors(self) -> PredictorGroup:
        """Return the current version of the model or list, followed by any refits that are ready."""
        if self.refits:
            refits_handle = self.refits.get_handle_if_ready(self.table)
        else:
            refits_handle = None
        predictors = self.handle.predictors
        if refits_handle:
            predictors = [*predictors, *refits_handle.predictors]
        return PredictorGroup(predictors)

    def select_engine(self) -> EngineChoice:
        """Select the engine of every member model, which may compile the numba kernel, and return the first."""
        engine_choices = [predictor.select_engine() for predictor in self.handle.predictors]
        return engine_choices[0]

    def compute_outcomes(self) -> FloatArray:
        """Return y for every row of the table on the scale of ``output``, or raise ``ValueError``."""
        return compute_outcome_values(self.table, self.handle.predictor.model, self.output)

    def create_context(self, session: PredictionSource | None = None) -> EffectContext:
        """Return the context that effects are computed from, in ``session`` or else in this scope's own."""
        session = session or self.session or PredictionSession()
        context = self.handle.create_context(session, self.output_name, self.segment, self.n_rows)
        if self.caches_all_rows:
            context = replace(context, caches_all_rows=True)
        if self.refits is None or not self.refits.config.has_groups_argument:
            return context
        config = self.refits.config
        if config.handle.table.adapter is not self.table.adapter:  # The groups are those of other rows.
            return context
        if config.row_groups is None and self.table.row_groups is not None:
            return replace(context, row_groups_override=RowGroups(np.arange(self.table.n_rows)))
        return replace(context, row_groups_override=config.row_groups)

    def run_effect[T](self, compute_effect: Callable[[EffectContext], T]) -> T:
        """Return the result of ``compute_effect`` on one version of the model."""
        if self.session is not None:
            return compute_effect(self.create_context())
        return run_in_session(lambda session: compute_effect(self.create_context(session)))

    def prepare_refits(
        self,
        refit_count: int = DEFAULT_REFIT_COUNT,
        groups: object = None,
        fit: Callable[..., Any] | None = None,
        train: "ExplainerScope | None" = None,
        n_jobs: int | None = None,
    ) -> BootstrapRefits:
        """Validate the arguments of ``Explainer.bootstrap`` and return its refits, none of which is fitted yet."""
        if not is_integer(refit_count) or not 2 <= refit_count <= MAX_REFIT_COUNT:
            raise ValueError(
                f"n must be an integer number of refits from 2 to {MAX_REFIT_COUNT:,}; got {refit_count!r}."
            )
        handle = self.handle
        segment = Segment(self.table)
        if train is not None:
            handle = train.handle
            segment = train.segment
        validate_refittable(handle, fit)
        row_groups = self._resolve_training_groups(handle.table, groups)
        if groups is None and fit is None and n_jobs is None and row_groups is handle.table.row_groups:
            return get_default_refits(handle, segment, int(refit_count))
        n_jobs = n_jobs or handle.options.n_jobs
        config = BootstrapConfig(handle, segment, int(refit_count), row_groups, groups is not None, fit, n_jobs)
        return BootstrapRefits(config)

    def _resolve_training_groups(self, training_table: Table, groups: object) -> RowGroups | None:
        """Return the groups for the argument ``groups``, or the training table's, or those that this table names."""
        own_groups = self.table.row_groups
        is_declared = groups is not None or training_table.options.groups is not None
        if is_declared or training_table is self.table or own_groups is None or not own_groups.is_user_defined:
            return training_table.resolve_groups(groups)
        name = self.table.options.groups
        if training_table.has_column(name) or training_table.find_index_level(name) is not None:
            return training_table.resolve_groups(name)
        raise RefitError(
            "X has groups, but its training rows have none",
            "Give the explainer in train= its own groups=, or groups=False if those rows are independent.",
        )
