"""Validation of the ``model`` and ``transform`` arguments."""

import inspect

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters import ModelAdapter, create_adapter

_SUGGESTED_METHODS = ("predict_partial_hazard", "predict_expectation", "score_samples")


def to_model_list(model: Estimator) -> list[Estimator]:
    """Convert the ``model`` argument, which is one model or a list or tuple of them, to a list."""
    if type(model) not in (list, tuple):
        return [_unbind_fit(model)]
    if not model:
        raise ValueError("The list of models is empty. Pass at least one fitted model.")
    return list(map(_unbind_fit, model))


def _unbind_fit(model: Estimator) -> Estimator:
    """Return the fit if ``model`` is its bound ``predict`` and equivalent to it, and otherwise ``model``."""
    if not inspect.ismethod(model) or model.__name__ != "predict":
        return model
    if create_adapter(model.__self__).is_equivalent_to_predict_method():
        return model.__self__
    return model


def validate_model(adapter: ModelAdapter, transform: Estimator) -> None:
    """Raise unless the model is fitted and can predict, and ``transform`` is None, fitted or a function."""
    _validate_can_predict(adapter)
    adapter.validate_fitted()
    _validate_transform(transform)
    if transform is None and (setting := adapter.find_precomputed_setting()):
        raise TypeError(
            f"model is a {adapter.get_class_name()} with {setting}, so its columns are training rows, not features. "
            "Pass the table of features as X, and the function that computes the matrix, as in "
            "transform=lambda X: rbf_kernel(X, X_train)."
        )


def _validate_can_predict(adapter: ModelAdapter) -> None:
    model = adapter.estimator
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}. Pass a fitted one: {model.__name__}().fit(X, y).")
    if refusal_message := adapter.get_refusal_message():
        raise TypeError(refusal_message)
    if adapter.can_predict():
        return
    candidates = (name for name in (*_SUGGESTED_METHODS, *dir(model)) if name.startswith(("predict", "score_")))
    method_name = next((name for name in candidates if hasattr(model, name)), "its_method")
    raise TypeError(
        f"model must be a fitted estimator or a function of a table like X; got {type(model).__name__}, which has no "
        f"predict. Pass a function that returns one number for each row: lambda X: model.{method_name}(X)."
    )


def _validate_transform(transform: Estimator) -> None:
    is_transformer = hasattr(transform, "transform")
    if isinstance(transform, type) or not (transform is None or callable(transform) or is_transformer):
        raise TypeError(f"transform must be a fitted transformer or a function of a table like X; got {transform!r}.")
    if is_transformer and not create_adapter(transform).is_fitted():
        raise ValueError(f"transform is a {type(transform).__name__} that is not fitted. Pass the fitted transformer.")
