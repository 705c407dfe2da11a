"""Keras models."""

from typing import NamedTuple

from effect_widgets.models.adapters import _objectives as objectives
from effect_widgets.models.adapters._base import ModelAdapter, PredictFunction
from effect_widgets.models.arrays import convert_to_network_input

_BIASED_LOSSES = (
    "mae",
    "mape",
    "msle",
    "meanabsoluteerror",
    "meanabsolutepercentageerror",
    "meansquaredlogarithmicerror",
    "huber",
    "logcosh",
)
_BINARY_LOSSES = ("bce", "binarycrossentropy", "binaryfocalcrossentropy")


class _Loss(NamedTuple):
    """The loss that a model with one output was compiled with."""

    name: str
    normalized_name: str
    """The name in lower case without underscores, which is the same for a class, its function and its string."""
    takes_logits: bool


class KerasAdapter(ModelAdapter):
    """A Keras model, which predicts from a numeric matrix."""

    is_library_model = True
    priority = 20

    def get_predict_function(self) -> PredictFunction:
        # Unlike predict, this prints no progress bar.
        return lambda X: self.estimator.predict_on_batch(convert_to_network_input(X))

    def format_predict_call(self) -> str:
        return "model.predict_on_batch(np.asarray(X, float))"

    def _read_loss(self) -> _Loss:
        loss = getattr(self.estimator, "loss", None)
        if isinstance(loss, dict):
            loss = list(loss.values())
        if isinstance(loss, list | tuple) and len(loss) == 1:
            loss = loss[0]
        name = getattr(loss, "__name__", type(loss).__name__)
        if isinstance(loss, str):
            name = loss
        return _Loss(name, name.lower().replace("_", ""), getattr(loss, "from_logits", False))

    def has_binary_outcome(self) -> bool:
        loss = self._read_loss()
        return loss.normalized_name in _BINARY_LOSSES and not loss.takes_logits

    def get_link_function_name(self) -> str:
        if self.has_binary_outcome():
            return "logit"
        return super().get_link_function_name()

    def get_objective(self) -> objectives.Objective:
        loss = self._read_loss()
        statistics: tuple[objectives.Statistic, ...] = ()
        if loss.takes_logits and loss.normalized_name in _BINARY_LOSSES:
            statistics = (objectives.LOG_ODDS,)
        elif "hinge" in loss.normalized_name or (loss.takes_logits and loss.normalized_name.startswith("categorical")):
            statistics = (objectives.SCORE,)
        if loss.normalized_name in _BIASED_LOSSES or "focal" in loss.normalized_name:
            return objectives.Objective(statistics, (objectives.format_setting("loss", loss.name),))
        return objectives.Objective(statistics)


ADAPTER_CLASS = KerasAdapter
