"""A model on a table, across all its versions. An Explainer shares one handle with its samples and other outputs."""

from collections.abc import Hashable
from threading import RLock
from typing import Any

from effect_widgets._typing import Estimator
from effect_widgets.data.features.feature import Feature
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.context import EffectContext
from effect_widgets.effects.plausibility.plausibility_model import PlausibilityModel
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.fit_detection import contains_any_object, list_objects_being_fitted
from effect_widgets.models.outputs import reconcile_member_outputs
from effect_widgets.models.validation import to_model_list
from effect_widgets.prediction.change_detection import ModelChangeDetector
from effect_widgets.prediction.predictor import ModelOptions, Predictor
from effect_widgets.prediction.session import PredictionSource

_MAX_PLAUSIBILITY_CACHE_BYTES = 256 * 2**20


class ModelHandle:
    """The user's model or list of models, with its options and caches. A copy starts with empty caches."""

    def __init__(self, model: Estimator, table: Table, options: ModelOptions) -> None:
        self.member_models = to_model_list(model)
        self.member_adapters = [create_adapter(member) for member in self.member_models]
        if len(self.member_models) > 1:
            self.model = self.member_models
        else:
            self.model = self.member_models[0]
        self.table = table
        self.options = options
        self._lock = RLock()
        """The only lock of this model. All its predictors share it, and it is held while they are created."""
        self._predictors: list[Predictor] = []
        self.clear_cache()

    def __reduce__(self) -> tuple[object, ...]:
        return ModelHandle, (self.model, self.table, self.options)

    def clear_cache(self) -> None:
        """Discard everything that has been computed. Running sessions restart."""
        for predictor in self._predictors:
            predictor.model.has_changed = True
        self._change_detector = ModelChangeDetector()
        self._predictors = []
        self._plausibility_cache: dict[Feature, PlausibilityModel] = {}
        self.refit_cache: dict[Hashable, Any] = {}
        """The cache of ``get_default_refits``."""

    @property
    def predictors(self) -> list[Predictor]:
        """The current predictor of each member. They are replaced together, so the first one's token identifies all.

        While the model is being fitted they are stale, so that no session completes on them.
        """
        cached_predictors = self._predictors
        if cached_predictors and not any(predictor.is_stale for predictor in cached_predictors):
            return cached_predictors
        with self._lock:
            # Another thread may have replaced them while this one waited for the lock.
            if not self._predictors or (self._predictors is cached_predictors and not self.detect_fit()):
                self._predictors = self._create_predictors()
                self.detect_fit()
            return self._predictors

    def detect_fit(self, fitted_objects: list[object] | None = None) -> bool:
        """Return whether another thread is fitting the model, and if so mark its predictions as stale.

        ``fitted_objects`` is the result of ``list_objects_being_fitted``, which several handles can share.
        """
        if fitted_objects is None:
            fitted_objects = list_objects_being_fitted()
        if not contains_any_object((self.member_models, self.options.transform), fitted_objects):
            return False
        for predictor in self._predictors:
            predictor.model.has_changed = True
        return True

    def reset_noise_estimate(self) -> None:
        """Forget how nondeterministic a changed model is, since its drift during training looks like noise."""
        if any(predictor.is_stale for predictor in self._predictors):
            self._change_detector = ModelChangeDetector()

    def _create_predictors(self) -> list[Predictor]:
        change_detector = self._change_detector
        cache_fraction = 1 / len(self.member_adapters)
        predictors = [
            Predictor(adapter, self.table, self.options, self._lock, change_detector, cache_fraction)
            for adapter in self.member_adapters
        ]
        reconcile_member_outputs([predictor.model for predictor in predictors])
        return predictors

    @property
    def predictor(self) -> Predictor:
        return self.predictors[0]

    def is_token_current(self, token: object) -> bool:
        """Return whether ``token`` identifies the current version, as far as is known without calling the model."""
        predictors = self._predictors
        if not predictors or predictors[0].version_token is not token:
            return False
        return not any(predictor.is_stale for predictor in predictors)

    def create_context(
        self, session: PredictionSource, output_name: Hashable, segment: Segment, n_rows: int = 0
    ) -> EffectContext:
        """Pin the model's current version in ``session``, and return a context on ``n_rows`` of ``segment`` or all."""
        first, *others = self.predictors
        session.pin_predictors([first, *others])
        output = first.model.get_output(output_name)
        other_members = tuple((predictor, predictor.model.get_output(output.name)) for predictor in others)
        row_indices = segment.sample_row_indices(n_rows or segment.n_rows)
        return EffectContext(session, segment, first, output, row_indices, other_members)

    def get_plausibility_model(self, feature: Feature) -> PlausibilityModel:
        """Return the plausibility model of ``feature``, which is fitted on first use and kept in an LRU cache."""
        model = self._plausibility_cache.get(feature) or PlausibilityModel(self.table, feature)
        # The cache is copied and replaced instead of modified, because other threads read it without a lock.
        entries = [entry for entry in list(self._plausibility_cache.items()) if entry[0] is not feature]
        total_bytes = model.nbytes + sum(cached_model.nbytes for _, cached_model in entries)
        while entries and total_bytes > _MAX_PLAUSIBILITY_CACHE_BYTES:
            _, evicted_model = entries.pop(0)
            total_bytes -= evicted_model.nbytes
        self._plausibility_cache = dict([*entries, (feature, model)])
        return model

    def has_plausibility_model(self, feature: Feature) -> bool:
        return feature in self._plausibility_cache
