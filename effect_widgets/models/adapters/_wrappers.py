"""Adapters for pipelines, searches and frozen estimators, which forward to the adapter of the wrapped estimator."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.models.adapters._base import ClassLabels, ModelAdapter, PredictFunction, format_transformer_refusal
from effect_widgets.models.adapters._objectives import ClassWeighting, DecisionThreshold
from effect_widgets.models.libraries import unwrap_estimator


def _create_adapter(estimator: Estimator) -> ModelAdapter:
    from effect_widgets.models.adapters._factory import create_adapter  # That module imports this one.

    return create_adapter(estimator)


class WrapperAdapter(ModelAdapter):
    """The declarations that hold through any wrapper. ``library_adapter_class`` is that for the wrapper's own class."""

    def __init__(self, estimator: Estimator, library_adapter_class: type[ModelAdapter]) -> None:
        super().__init__(estimator)
        self.is_library_model = library_adapter_class.is_library_model
        self.declares_output_kind = library_adapter_class.declares_output_kind

    def get_inner_estimator(self) -> Estimator:
        raise NotImplementedError

    @property
    def inner_adapter(self) -> ModelAdapter:
        return _create_adapter(self.get_inner_estimator())

    @property
    def final_adapter(self) -> ModelAdapter:
        return self.inner_adapter.final_adapter

    def list_output_members(self) -> list[ModelAdapter]:
        return [self.inner_adapter]

    def get_probability_function(self) -> PredictFunction | None:
        if self.inner_adapter.get_probability_function() is None:
            return None
        return super().get_probability_function()

    def get_prediction_dtype(self) -> type[np.floating]:
        return self.inner_adapter.get_prediction_dtype()

    def get_class_labels(self) -> ClassLabels | None:
        return self.inner_adapter.get_class_labels()

    def is_multilabel(self) -> bool:
        return self.inner_adapter.is_multilabel()

    def get_target_border(self) -> float | None:
        return self.inner_adapter.get_target_border()

    def get_outcome_name(self) -> str:
        return self.inner_adapter.get_outcome_name()

    def get_outcome_transform(self) -> Callable[[FloatArray], FloatArray] | None:
        return self.inner_adapter.get_outcome_transform()

    def is_outcome_transformed(self, y: FloatArray) -> bool | None:
        return self.inner_adapter.is_outcome_transformed(y)

    def get_cluster_labels(self) -> IntArray | None:
        return self.inner_adapter.get_cluster_labels()

    def is_outlier_detector(self) -> bool:
        return self.inner_adapter.is_outlier_detector()

    def get_link_function_name(self) -> str:
        return self.inner_adapter.get_link_function_name()

    def get_probability_link_name(self) -> str:
        return self.inner_adapter.get_probability_link_name()

    def get_decision_threshold(self, target_index: int) -> DecisionThreshold | None:
        return self.inner_adapter.get_decision_threshold(target_index)

    def get_base_rate(self) -> float | None:
        return self.inner_adapter.get_base_rate()


class ProxyAdapter(WrapperAdapter):
    """A search or a frozen estimator, which passes its input unchanged to one fitted estimator."""

    def get_inner_estimator(self) -> Estimator:
        return unwrap_estimator(self.estimator)

    def list_input_members(self) -> list[ModelAdapter]:
        return [self.inner_adapter]

    def has_composite_outcome(self) -> bool:
        return self.inner_adapter.has_composite_outcome()

    def compute_composite_outcome(self, table_adapter: TableAdapter, y: pd.DataFrame) -> pd.Series:
        return self.inner_adapter.compute_composite_outcome(table_adapter, y)

    def get_refusal_message(self) -> str | None:
        if getattr(self.estimator, "refit", True) is False and self.get_inner_estimator() is None:
            return (
                f"model is a {self.get_class_name()} with refit=False, which keeps no fitted estimator. "
                "Pass model.estimator.set_params(**model.best_params_).fit(X, y)."
            )
        return None

    def get_raw_score_function(self) -> PredictFunction | None:
        return self.inner_adapter.get_raw_score_function()


class PipelineAdapter(WrapperAdapter):
    """A pipeline. The inner estimator is the last step."""

    def get_inner_estimator(self) -> Estimator:
        return self.estimator.steps[-1][1]

    def list_input_members(self) -> list[ModelAdapter]:
        # A resampler acts only during fit.
        steps = [step for _, step in self.estimator.steps if step not in (None, "passthrough")]
        return [_create_adapter(step) for step in steps if not hasattr(step, "fit_resample")][:1]

    def get_refusal_message(self) -> str | None:
        if self.can_predict() or not hasattr(self.estimator, "transform"):
            return None
        return format_transformer_refusal(self.get_class_name())

    def list_class_weightings(self) -> list[ClassWeighting]:
        # A resampler changes the rows of every later step, including those on which one calibrates.
        resamplers = [step for _, step in self.estimator.steps if hasattr(step, "fit_resample")]
        weightings = [
            ClassWeighting(f"the resampler {type(resampler).__name__}")
            for resampler in resamplers
            if hasattr(resampler, "sampling_strategy")
        ]
        return [*weightings, *super().list_class_weightings()]

    def get_raw_score_function(self) -> PredictFunction | None:
        pipeline = self.estimator
        if hasattr(pipeline, "decision_function"):
            return pipeline.decision_function
        predict_scores = self.inner_adapter.get_raw_score_function()
        if predict_scores is None or len(pipeline.steps) == 1:
            return predict_scores
        return lambda X: predict_scores(pipeline[:-1].transform(X))
