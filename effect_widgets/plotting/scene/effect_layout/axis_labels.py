"""Formats the y axis label of an effect plot."""

from collections.abc import Sequence

from effect_widgets.plotting.scene.effect_layout.contents import CurveResult


def get_output_label(results: Sequence[CurveResult]) -> str:
    """Return the most specific label that is true of the outputs of all ``results``."""
    output_labels = {result.output_label for result in results}
    if len(output_labels) == 1:
        return output_labels.pop()
    quantity_labels = {result.quantity_label for result in results}
    if len(quantity_labels) == 1:
        return quantity_labels.pop()
    return "model output"


def format_y_axis_label(reference_result: CurveResult, results: Sequence[CurveResult]) -> str:
    """Return the output label of ``results``, with a qualifier if they are residuals, slopes, ratios or differences."""
    label = get_output_label(results)
    encoding = reference_result.scale
    anchor = reference_result.encoded_anchor
    if all(result.method == "residuals" for result in results):
        return f"{label}: observed less predicted"
    if reference_result.slope:
        if encoding.kind == "number":
            unit = "unit"
        else:
            unit = encoding.singular_duration_unit
        return f"{label}: change per {unit} of {encoding.name}"
    if anchor is not None and len({result.encoded_anchor for result in results}) == 1:
        comparison = "ratio to" if reference_result.ratio else "change from"
        return f"{label}: {comparison} {encoding.name} = {encoding.format_value(anchor)}"
    if all(result.method == "ale" and result.anchor is None for result in results):
        return f"{label}: change from the mean"
    return label
