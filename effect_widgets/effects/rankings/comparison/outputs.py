"""The check that two explainers' outputs are the same quantity on the same scale."""

from effect_widgets.effects.scope import ExplainerScope

_LINK_KINDS = ("log-odds", "log", "score", "softmax score")


class IncomparableModelsError(ValueError):
    """The effects of two explainers cannot be subtracted."""


def validate_same_output(first: ExplainerScope, other: ExplainerScope) -> None:
    """Raise ``IncomparableModelsError`` if the outputs of ``first`` and ``other`` are known to differ."""
    if hint := _find_scale_hint(first, other) or _find_name_hint(first, other):
        raise IncomparableModelsError(
            f"Effects on {first.output.label} cannot be compared with effects on {other.output.label}. {hint}"
        )


def _find_scale_hint(first: ExplainerScope, other: ExplainerScope) -> str | None:
    if first.output.is_rate != other.output.is_rate:
        return "Only one is a rate: give both Explainers their exposure=."
    kinds = {first.output_kind, other.output_kind}
    if len(kinds) > 1 and not kinds.isdisjoint(_LINK_KINDS):
        return "Give both Explainers the same response=, or pass as the models two functions on one scale."
    is_transformed = first.output.y_transform is not None or other.output.y_transform is not None
    quantity_labels = {scope.output.quantity_label or scope.output.label for scope in (first, other)}
    if is_transformed and len(quantity_labels) > 1:
        return "Give both Explainers the same y, and response=np.exp to one that predicts its logarithm."
    return None


def _find_name_hint(first: ExplainerScope, other: ExplainerScope) -> str | None:
    name = first.output.name
    if name == other.output.name:
        return None
    if any(output.name == name for output in other.outputs):
        return f"Select the same output in both, as in other.for_output({name!r})."
    # A function's only output is named after y or not at all, so its name does not tell which class it is for.
    is_single = [len(scope.outputs) == 1 for scope in (first, other)]
    if is_single[0] != is_single[1] or "prediction" in (name, other.output.name):
        return None
    return "If they are the same quantity in the same units, give both Explainers the same output_names=."
