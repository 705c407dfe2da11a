"""The predictors behind one or more explainers, as the layers above the ``Explainer`` see them."""

from collections.abc import Iterable

from effect_widgets import progress
from effect_widgets.prediction.background_loader import BackgroundLoader
from effect_widgets.prediction.change_detection import ProbeSet
from effect_widgets.prediction.engines.trees import warmup
from effect_widgets.prediction.predictor import Predictor

_MAX_VERIFIED_PROBES = 2


class PredictorGroup:
    """Fixed versions of some models: one model, the members of a list, or a model and its refits."""

    def __init__(self, predictors: Iterable[Predictor]) -> None:
        self.predictors = list(dict.fromkeys(predictors))

    @classmethod
    def merge_groups(cls, groups: Iterable["PredictorGroup"]) -> "PredictorGroup":
        """Return the union of ``groups``."""
        return cls(predictor for group in groups for predictor in group.predictors)

    @property
    def version_token(self) -> object:
        """The first predictor's token. The members of a list are replaced together, so it identifies them all."""
        return self.predictors[0].version_token

    @property
    def call_overhead_seconds(self) -> float:
        """The largest overhead of a call among the predictors."""
        return max(predictor.call_overhead_seconds for predictor in self.predictors)

    @property
    def has_slow_calls(self) -> bool:
        """Whether any predictor has a high overhead for each call."""
        return any(predictor.has_slow_calls for predictor in self.predictors)

    @property
    def supports_coalescing(self) -> bool:
        """Whether ``prefetch_predictions`` would save time. It serves a single model with slow calls."""
        return len(self.predictors) == 1 and self.has_slow_calls

    @property
    def fast_engine_count(self) -> int:
        """The number of predictors with a fast engine. It only grows, and then results change in the last digits."""
        return sum(predictor.engine_selector.fast_engine is not None for predictor in self.predictors)

    @property
    def pending_loader(self) -> BackgroundLoader | None:
        """The loader that ``select_engines`` would have to wait for, if any."""
        if any(predictor.engine_selector.needs_numba_kernel for predictor in self.predictors):
            return warmup.KERNEL_LOADER
        return None

    def select_engines(self) -> None:
        """Select the engine of every predictor."""
        progress.map_with_progress(Predictor.select_engine, self.predictors)

    def raise_if_stale(self) -> None:
        """Raise ``ModelChangedError`` if any model is known to have changed. This does not predict."""
        for predictor in self.predictors:
            if predictor.is_stale:
                predictor.model.raise_model_changed()

    def verify_probes(self, probes: ProbeSet) -> None:
        """Repeat each predictor's largest ``probes``, and raise ``ModelChangedError`` if one differs."""
        for predictor in self.predictors:
            matches = [probe for key, probe in probes.items() if key.version_token is predictor.version_token]
            matches.sort(key=lambda probe: -len(probe.row_indices))
            progress.map_with_progress(predictor.verify_probe, matches[:_MAX_VERIFIED_PROBES])
