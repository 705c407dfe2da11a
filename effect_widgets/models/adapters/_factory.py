"""Selection of the adapter for an estimator."""

import inspect
from contextlib import suppress
from functools import lru_cache
from importlib import import_module

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters._base import ModelAdapter
from effect_widgets.models.adapters._wrappers import PipelineAdapter, ProxyAdapter
from effect_widgets.models.libraries import LIBRARY_NAMES, is_pipeline, is_proxy_estimator


@lru_cache(1)
def load_adapter_classes() -> dict[str, type[ModelAdapter]]:
    """Return the adapter class of each library by package name, highest ``priority`` first."""
    if not LIBRARY_NAMES:  # Without its adapter, a library's model would be misread as a plain function.
        raise ImportError(
            f"{__package__} has no adapter modules. If this application is frozen, bundle all the submodules of "
            "effect_widgets."
        )
    classes = {name: import_module(f"{__package__}.{name}").ADAPTER_CLASS for name in LIBRARY_NAMES}
    return dict(sorted(classes.items(), key=lambda item: -item[1].priority))


@lru_cache(256)
def _find_adapter_class(estimator_class: type) -> type[ModelAdapter]:
    packages = {base.__module__.partition(".")[0] for base in estimator_class.__mro__}
    for package, adapter_class in load_adapter_classes().items():
        if package in packages:
            return adapter_class
    return ModelAdapter


def create_adapter(estimator: Estimator) -> ModelAdapter:
    """Return the adapter of the library whose classes ``estimator`` extends. An adapter is returned unchanged."""
    if isinstance(estimator, ModelAdapter):
        return estimator
    estimator_class: type = type(estimator)
    adapter_class = _find_adapter_class(estimator_class)
    if is_proxy_estimator(estimator):
        return ProxyAdapter(estimator, adapter_class)
    if is_pipeline(estimator):
        return PipelineAdapter(estimator, adapter_class)
    return adapter_class(estimator)


def find_method_owner(adapter: ModelAdapter) -> ModelAdapter:
    """Return the adapter whose declarations hold for ``adapter``: for a bound prediction method, its estimator's."""
    owner = getattr(adapter.estimator, "__self__", None)
    method_name = getattr(adapter.estimator, "__name__", "")
    if owner is None or method_name not in ("predict", "predict_proba", "decision_function"):
        return adapter
    owner_adapter = create_adapter(owner)
    if method_name == "predict_proba":
        return owner_adapter
    # A classifier's declarations describe its scores, and a regressor's its predictions.
    is_classifier = owner_adapter.is_outlier_detector() or owner_adapter.get_class_labels() is not None
    if owner_adapter.is_library_model and is_classifier == (method_name == "decision_function"):
        return owner_adapter
    return adapter


def find_inner_adapters(adapter: ModelAdapter) -> list[ModelAdapter]:
    """Return adapters for the library models that a user's function or object references directly."""
    if adapter.is_library_model:
        return []
    values = [value for value in _list_referenced_values(adapter.estimator) if not isinstance(value, type)]
    return [create_adapter(value) for value in values if _is_library_object(value)]


def _is_library_object(value: object) -> bool:
    value_class: type = type(value)
    return _find_adapter_class(value_class).is_library_model


def _list_referenced_values(model: Estimator) -> list[object]:
    """Return a function's globals, partial arguments and closure variables, or another object's attributes."""
    function = getattr(model, "func", model)
    if not inspect.isfunction(function):
        return [getattr(function, "__self__", None), *getattr(function, "__dict__", {}).values()]
    values = [*map(function.__globals__.get, function.__code__.co_names), *getattr(model, "args", ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not bound yet.
            values.append(cell.cell_contents)
    return values
