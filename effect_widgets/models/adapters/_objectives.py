"""What a model was fitted to estimate, and where its decision changes, in terms that no library owns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from effect_widgets._typing import Estimator, FloatArray

_MAX_VALUE_LENGTH = 40
_MAX_NEUTRAL_WEIGHT_RATIO = 1.1
"""Class weights within this ratio of each other move no probability by more than 0.024."""


@dataclass(frozen=True)
class Statistic:
    """The quantity that one output of a regressor estimates."""

    name: Hashable
    """The name of the output, if the model has several for one target."""
    label_template: str
    """The axis label, with ``{}`` for the name of the target."""
    level: float | None = None
    """The level of a quantile or an expectile."""
    is_quantile: bool = False
    is_observable: bool = True
    """Whether the quantity is on the scale of y."""
    inverse_link: Callable[[FloatArray], FloatArray] | None = None
    """The function that maps the quantity to the scale of y, if there is one."""

    def is_inverted_by(self, response: object) -> bool:
        """Return whether ``response`` is a function that computes ``inverse_link``."""
        if self.inverse_link is None or not callable(response):
            return False
        points = np.array([-2.0, 0.5, 3.0])
        try:
            with np.errstate(all="ignore"):
                return np.allclose(response(points.copy()), self.inverse_link(points))
        except Exception:  # An invalid response is reported where it is applied.
            return False


MEAN = Statistic("mean", "{}")
VARIANCE = Statistic("variance", "variance of {}", is_observable=False)
LOG_VARIANCE = Statistic("log variance", "log variance of {}", is_observable=False)
LOG_STANDARD_DEVIATION = Statistic("log standard deviation", "log standard deviation of {}", is_observable=False)
LOG_SCALE = Statistic("log", "log of {}", is_observable=False, inverse_link=np.exp)
LOG_ODDS = Statistic("log-odds", "log-odds of {}", is_observable=False, inverse_link=expit)
SCORE = Statistic("score", "score of {}", is_observable=False)
RANKING_SCORE = Statistic("score", "ranking score", is_observable=False)
HAZARD_RATIO = Statistic("hazard ratio", "hazard ratio", is_observable=False)
LOG_HAZARD_RATIO = Statistic("log hazard ratio", "log of hazard ratio", is_observable=False)


@dataclass(frozen=True)
class Objective:
    """What a model's loss makes it estimate. The default is the mean of y."""

    statistics: tuple[Statistic, ...] = ()
    """One for each output, or a single one for all. It is empty if the outputs are simply predictions of y."""
    bias_settings: tuple[str, ...] = ()
    """The settings, as ``name=value``, that make the model estimate something other than the mean of y."""
    is_asymmetric: bool = False
    """Whether the loss may place the predictions in a tail of y."""


def build_quantile_objective(setting: str, levels: Sequence[float], kind: str = "quantile") -> Objective:
    """Build the objective of a model with one output for each of ``levels``. ``kind`` may also be "expectile"."""
    statistics = tuple(
        Statistic(level, f"{level:g} {kind} of {{}}", level, kind == "quantile") for level in map(float, levels)
    )
    if kind == "expectile" and list(levels) == [0.5]:  # That is the mean.
        return Objective(statistics)
    return Objective(statistics, (setting,), is_asymmetric=True)


def merge_objectives(objectives: Sequence[Objective]) -> Objective:
    """Return the objective of an ensemble, which has its members' statistics only if they all agree."""
    bias_settings = tuple(dict.fromkeys(setting for objective in objectives for setting in objective.bias_settings))
    is_asymmetric = any(objective.is_asymmetric for objective in objectives)
    if len({objective.statistics for objective in objectives}) == 1:
        return Objective(objectives[0].statistics, bias_settings, is_asymmetric)
    return Objective((), bias_settings, is_asymmetric)


@dataclass(frozen=True)
class ClassWeighting:
    """A setting that changes the proportions of the classes during the fit: weights, priors or resampling."""

    setting: str
    """The setting as the user wrote it, such as ``class_weight='balanced'``."""
    weights: Sequence[float] | FloatArray | None = None
    """The factor for each class, if the model records it."""
    priors: Sequence[float] | FloatArray | None = None
    """Otherwise, the proportions that the classes are given. If this is None too, they are made equal."""

    def compute_weights(self, class_counts: FloatArray) -> FloatArray:
        """Return the factors that give classes of these sizes the proportions of ``priors``."""
        if self.priors is None:
            return 1 / class_counts
        return np.asarray(self.priors) / class_counts

    def has_effect(self, count_classes: Callable[[], FloatArray | None]) -> bool:
        """Return whether the proportions change. ``count_classes`` returns the size of each class in y, if known."""
        weights = self.weights
        if weights is None:
            class_counts = count_classes()
            if class_counts is None or not class_counts.all():
                return True
            weights = self.compute_weights(class_counts)
        return bool(np.max(weights) > _MAX_NEUTRAL_WEIGHT_RATIO * np.min(weights))


def read_class_weight(estimator: Estimator) -> list[ClassWeighting]:
    """Read scikit-learn's parameter ``class_weight``: a string, a dict, or a list with a dict for each target."""
    class_weight = getattr(estimator, "class_weight", None)
    setting = format_setting("class_weight", class_weight)
    if isinstance(class_weight, str) and class_weight.startswith("balanced"):
        return [ClassWeighting(setting)]
    if isinstance(class_weight, Mapping):
        return [ClassWeighting(setting, [class_weight.get(label, 1) for label in estimator.classes_])]
    if not isinstance(class_weight, list):
        return []
    return [ClassWeighting(setting, list(weights.values())) for weights in class_weight if isinstance(weights, Mapping)]


def format_setting(name: str, value: object) -> str:
    """Format a parameter as ``name=value``, or as its name alone if the value is long."""
    with np.printoptions(legacy="1.25"):  # This prints numpy scalars as plain numbers.
        text = repr(value)
    if len(text) > _MAX_VALUE_LENGTH:
        return name
    return f"{name}={text}"


@dataclass(frozen=True)
class DecisionThreshold:
    """The value above which a binary classifier predicts its second class."""

    value: float
    is_probability: bool = True
    """Whether ``value`` is the probability of that class. Otherwise it is a raw score."""
    is_inclusive: bool = False
    """Whether the second class is also predicted at exactly ``value``."""
    raw_score: float | None = None
    """The raw score at a ``value`` that is a probability, if the model declares both."""
