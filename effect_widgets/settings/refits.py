"""Looks up the bootstrap refits that the ``refit_bands`` option uses for each explainer."""

from collections.abc import Hashable, Mapping

from effect_widgets.effects.intervals.bootstrap import BootstrapRefits
from effect_widgets.explainer import Explainer


def find_training_explainer_name(explainers: Mapping[Hashable, Explainer], name: Hashable) -> Hashable:
    """Return the name of the largest explainer with the same model as ``name``: the presumed training set."""
    model_key = explainers[name].scope.model_key
    candidates = [candidate for candidate, explainer in explainers.items() if explainer.scope.model_key == model_key]
    return max(candidates, key=lambda candidate: explainers[candidate].n_rows)


def _prepare_refits(explainers: Mapping[Hashable, Explainer], name: Hashable) -> BootstrapRefits | None:
    scope = explainers[name].scope
    if scope.has_model_bands:
        return None
    training_scope = None
    if scope.segment.is_separate_table:
        training_scope = explainers[find_training_explainer_name(explainers, name)].scope
    return scope.prepare_refits(train=training_scope)


def get_refits_for_bands(explainers: Mapping[Hashable, Explainer], name: Hashable) -> BootstrapRefits | None:
    """Return the refits for explainer ``name``, or None if it has bands from several models or refitting has failed."""
    refits = _prepare_refits(explainers, name)
    if refits is None or refits.refusal:
        return None
    return refits


def list_refit_refusals(explainers: Mapping[Hashable, Explainer]) -> list[str]:
    """Return the distinct messages for the models whose refitting has failed. With several, each has its name."""
    messages_by_model: dict[Hashable, str] = {}
    has_several_models = len({explainer.scope.model_key for explainer in explainers.values()}) > 1
    for name, explainer in explainers.items():
        refits = _prepare_refits(explainers, name)
        if refits and (refusal := refits.refusal):
            prefix = f"{name}: " if has_several_models else ""
            messages_by_model.setdefault(explainer.scope.model_key, f"{prefix}{refusal}")
    return list(messages_by_model.values())
