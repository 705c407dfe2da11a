"""CatBoost's estimators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from effect_widgets.models.adapters import _objectives as objectives
from effect_widgets.models.adapters._base import ModelAdapter, PredictFunction, StateReader
from effect_widgets.models.arrays import snapshot_array

_THRESHOLD_KEY = "binclass_probability_threshold"
_LOG_LINK_LOSSES = ("Poisson", "Tweedie")
_BIASED_LOSSES = ("MAE", "MAPE", "Huber", "Lq", "LogCosh", "RMSPE")
_RANKING_LOSS_PREFIXES = ("YetiRank", "PairLogit", "Query", "Stochastic", "LambdaMart", "GroupQuantile")
_QUANTILE_KIND_BY_LOSS = {"Quantile": "quantile", "MultiQuantile": "quantile", "Expectile": "expectile"}


class CatBoostAdapter(ModelAdapter):
    """CatBoost's estimators and its generic ``CatBoost`` class."""

    is_library_model = True
    priority = 50
    declares_output_kind = True
    has_readable_state = True
    stateless_packages = ("_catboost",)

    def get_probability_function(self) -> PredictFunction:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba
        return partial(self.estimator.predict, prediction_type="Probability")

    def get_raw_score_function(self) -> PredictFunction:
        return partial(self.estimator.predict, prediction_type="RawFormulaVal")

    def _read_loss(self) -> tuple[str, dict[str, str]]:
        """Return the name and the parameters of the loss, which is written as ``Name:key=value;key=value``."""
        name, _, parameters = self._read_parameters().get("loss_function", "").partition(":")
        return name, dict(parameter.split("=") for parameter in parameters.split(";") if parameter)

    def _read_parameters(self) -> dict[str, Any]:
        """Return the training parameters with aliases resolved. A model from ``sum_models`` may have none."""
        if "params" not in self.estimator.get_metadata():
            return {}
        return self.estimator.get_all_params()

    def _converts_raw_scores(self) -> bool:
        """Return whether ``predict`` converts raw scores by default, which the generic class does not."""
        return any(base.__name__ == "CatBoostRegressor" for base in type(self.estimator).__mro__)

    def is_multilabel(self) -> bool:
        return self._read_loss()[0] in ("MultiLogloss", "MultiCrossEntropy")

    def get_target_border(self) -> float | None:
        return self._read_parameters().get("target_border")

    def get_link_function_name(self) -> str:
        if self._read_loss()[0] in _LOG_LINK_LOSSES and self._converts_raw_scores():
            return "log"
        return "identity"

    def get_objective(self) -> objectives.Objective:
        name, parameters = self._read_loss()
        setting = objectives.format_setting("loss_function", name)
        if name in _QUANTILE_KIND_BY_LOSS:
            levels = [float(level) for level in parameters.get("alpha", "0.5").split(",")]
            return objectives.build_quantile_objective(setting, levels, _QUANTILE_KIND_BY_LOSS[name])
        if name in ("LogLinQuantile", "SurvivalAft"):
            return objectives.Objective((objectives.LOG_SCALE,), (setting,), is_asymmetric=True)
        if name in _BIASED_LOSSES or name == "Focal":
            return objectives.Objective(bias_settings=(setting,))
        return objectives.Objective(self._get_statistics(name))

    def _get_statistics(self, loss_name: str) -> tuple[objectives.Statistic, ...]:
        if loss_name == "RMSEWithUncertainty" and self._converts_raw_scores():
            return objectives.MEAN, objectives.VARIANCE
        if loss_name == "RMSEWithUncertainty":
            return objectives.MEAN, objectives.LOG_STANDARD_DEVIATION
        if loss_name in _LOG_LINK_LOSSES and not self._converts_raw_scores():
            return (objectives.LOG_SCALE,)
        if loss_name == "Cox":
            return (objectives.LOG_HAZARD_RATIO,)
        if loss_name.startswith(_RANKING_LOSS_PREFIXES):
            return (objectives.RANKING_SCORE,)
        return ()

    def list_class_weightings(self) -> list[objectives.ClassWeighting]:
        weights = self._read_parameters().get("class_weights")
        if not weights:
            return []
        # The library converts the other two parameters to class_weights.
        for name in ("auto_class_weights", "scale_pos_weight"):
            if value := self.estimator.get_params().get(name):
                return [objectives.ClassWeighting(objectives.format_setting(name, value), weights)]
        return [objectives.ClassWeighting(objectives.format_setting("class_weights", weights), weights)]

    def get_decision_threshold(self, target_index: int) -> objectives.DecisionThreshold | None:
        threshold = self.estimator.get_metadata().get(_THRESHOLD_KEY)
        if threshold is None or self._read_loss()[0].startswith("Multi"):  # These losses ignore the threshold.
            return None
        return objectives.DecisionThreshold(float(threshold))

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        return self.estimator.get_cat_feature_indices()

    def get_fitted_flag(self) -> bool:
        return self.estimator.is_fitted()

    def get_state_reader(self) -> StateReader | None:
        if hasattr(self.estimator, "is_fitted"):
            return self._read_state
        return None

    def _read_state(self) -> object:
        estimator = self.estimator
        if not estimator.is_fitted():
            return None
        metadata = estimator.get_metadata()
        identity = (metadata.get("model_guid"), metadata.get(_THRESHOLD_KEY))
        return identity, snapshot_array(estimator.get_leaf_values()), repr(estimator.get_scale_and_bias())


ADAPTER_CLASS = CatBoostAdapter
