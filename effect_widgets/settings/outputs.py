"""Resolves the ``model`` and ``output`` options to an explainer and its output."""

from collections.abc import Hashable

from effect_widgets.explainer import Explainer
from effect_widgets.models.callable_model import ModelOutput
from effect_widgets.settings.context import SettingsContext


def select_output(explainer: Explainer, output: Hashable) -> Explainer:
    """Return ``explainer`` for ``output``, or unchanged if ``output`` is None."""
    if output is None:
        return explainer
    return explainer.for_output(output)


def get_displayed_explainer(context: SettingsContext) -> Explainer:
    return select_output(context.explainers[context.model], context.output)


def get_displayed_output(context: SettingsContext) -> ModelOutput:
    return get_displayed_explainer(context).scope.output
