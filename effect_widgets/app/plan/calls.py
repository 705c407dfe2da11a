"""The elements of a plan."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypedDict, cast

from effect_widgets.explainer import Explainer
from effect_widgets.plotting.views.roles import READING, ResultKey, Role

type ExplainersByName = Mapping[Hashable, Explainer]

type PlanStage = Literal["immediate", "curves", "reading", "data", "search", "ranking", "diagnosis"]
"""When a call runs.

- ``"immediate"``: before every draw.
- ``"curves"``: on samples of increasing size.
- ``"reading"``: on the sample of ``"curves"``, as soon as that does not delay a draw.
- ``"data"``: after the first draw.
- ``"search"``: after the engines are selected.
- ``"ranking"``: after ``"search"``, on samples of increasing size.
- ``"diagnosis"``: once ``"curves"`` is final.
"""

_DATA_ONLY_METHODS = (Explainer.plausible, Explainer.contrast, Explainer.observed)


@dataclass(frozen=True)
class ExplainerArgument:
    """A positional argument that represents another of the view's explainers, with the call's output and sample."""

    model_name: Hashable


@dataclass(frozen=True)
class MethodCall[T]:
    """A public method of ``Explainer`` with its arguments. A keyword's value may be a call, or a tuple with calls."""

    method: Callable[..., T]
    args: tuple[object, ...]
    kwargs: Mapping[str, object]

    @classmethod
    def bind_arguments(cls, method: Callable[..., T], /, *args: object, **kwargs: object) -> "MethodCall[T]":
        """Create a call. A keyword whose value is None is omitted, so that the printed code omits it too."""
        return cls(method, args, {name: value for name, value in kwargs.items() if value is not None})

    def run_method(self, explainer: Explainer, sample_size: int = 0) -> T:
        """Call the method on ``sample_size`` rows of ``explainer``, or on all its rows for 0."""
        kwargs = {name: _evaluate_argument(value, explainer) for name, value in self.kwargs.items()}
        if sample_size:
            receiver = explainer.sample(sample_size)
        else:
            receiver = explainer
        # A subclass may override the method, and the printed code would call the override.
        method = getattr(type(receiver), self.method.__name__, self.method)
        return method(receiver, *self.args, **kwargs)


def _evaluate_argument(value: object, explainer: Explainer) -> object:
    if isinstance(value, MethodCall):
        return value.run_method(explainer)
    if isinstance(value, tuple) and any(isinstance(item, MethodCall) for item in value):
        return tuple(_evaluate_argument(item, explainer) for item in value)
    return value


@dataclass(frozen=True)
class PlannedCall[T]:
    """A method call with its receiver, its schedule and the key of its result. Equality ignores the schedule."""

    role: Role[T]
    method_call: MethodCall[T]
    model_name: Hashable
    output_name: Hashable
    key: Hashable = None
    has_refit_band: bool = False
    """Whether the explainer has refits. They change the result without appearing in the arguments."""
    sample_size: int = field(default=0, compare=False)
    """0 for a call that takes no sample."""
    stage: PlanStage = field(default="immediate", compare=False)
    is_drawn: bool = field(default=True, compare=False)
    is_independent: bool = field(default=False, compare=False)
    """Whether the result can be displayed beside results from a sample of another size."""
    shares_predictions: bool = field(default=False, compare=False)
    """Whether other outputs' calls need the same predictions, so that those of a long table are cached too."""

    @property
    def result_key(self) -> ResultKey:
        """The key of the result in ``ViewData``."""
        return self.role, self.key

    @property
    def model_names(self) -> list[Hashable]:
        """The models that the result depends on: the receiver, and any that is an argument."""
        arguments = self.method_call.args
        return [self.model_name, *(item.model_name for item in arguments if isinstance(item, ExplainerArgument))]

    @property
    def curve_role(self) -> Role[object]:
        """For a reading, the role of the curve that it reads. Otherwise the same as ``role``."""
        if self.role == READING:
            return cast("ResultKey", self.key)[0]
        return self.role

    @property
    def requires_predictions(self) -> bool:
        """Whether the method calls the model."""
        return self.method_call.method not in _DATA_ONLY_METHODS

    def run_method(self, explainers: ExplainersByName) -> T:
        """Run the call on its model's explainer, for its output."""
        method_call = self.method_call
        if len(self.model_names) > 1:
            args = tuple(self._resolve_argument(value, explainers) for value in method_call.args)
            method_call = replace(method_call, args=args)
        return method_call.run_method(self._configure_explainer(explainers[self.model_name]), self.sample_size)

    def _resolve_argument(self, value: object, explainers: ExplainersByName) -> object:
        if not isinstance(value, ExplainerArgument):
            return value
        explainer = self._configure_explainer(explainers[value.model_name])
        return explainer.sample(self.sample_size or explainer.n_rows)

    def _configure_explainer(self, explainer: Explainer) -> Explainer:
        if self.output_name not in (None, explainer.scope.output_name):
            explainer = explainer.for_output(self.output_name)
        if self.shares_predictions:
            explainer = explainer.replace_scope(caches_all_rows=True)
        return explainer


type AnyPlannedCall = PlannedCall[Any]
"""A call with a result of any type, as the elements of a plan are."""


class CallOptions(TypedDict, total=False):
    """The fields of ``PlannedCall`` that a planner may override."""

    model_name: Hashable
    output_name: Hashable
    key: Hashable
    has_refit_band: bool
    sample_size: int
    stage: PlanStage
    is_drawn: bool
    is_independent: bool
    shares_predictions: bool


class ResultLookup(Protocol):
    """Returns the result of a call, or None if it has not been computed."""

    def __call__[T](self, call: PlannedCall[T], /) -> T | None: ...
