"""The non-technical names and definitions that a report gives to the layers of its plots."""

from collections.abc import Sequence
from dataclasses import replace

from effect_widgets.export.report.content import Fact
from effect_widgets.export.report.feature_results import FeatureResults
from effect_widgets.plotting.scene.scene import Layer, Scene
from effect_widgets.plotting.views.effect_plot import EffectPlot

_LAYER_DESCRIPTIONS: dict[str, Fact] = {
    "pdp": (
        "Average effect (PDP)",
        "The partial dependence plot. Every row is given the same value of the feature and keeps its other values. "
        "The curve is the mean of the predictions for those rows.",
    ),
    "ice": (
        "Single rows (ICE)",
        "Individual conditional expectation: the same for each row on its own. The shade shows where most rows run. "
        "If the lines differ in shape, the effect depends on other features.",
    ),
    "ale": (
        "Effect near the data (ALE)",
        "Accumulated local effects. Each row is moved only a little from its real value, and these small changes are "
        "added up. If it departs from the average effect, that rests on rows which do not occur.",
    ),
    "cp": (
        "This row (CP)",
        "Ceteris Paribus, or all else equal: one row's prediction as the feature alone is changed. The dot is the row "
        "as it is. The line is dashed where the changed row would be unlike the data.",
    ),
    "m_plot": (
        "Mean prediction",
        "The mean prediction of the rows that really have about this value, also called the M-plot. It includes the "
        "effects of the features that go with this one.",
    ),
    "observed": (
        "Actual",
        "The mean of what really happened in those same rows, with its 95% interval. If the model was "
        "fitted to these rows, it will agree with them better than with new ones.",
    ),
    "strip": (
        "Unrealistic rows",
        "The amber strip is the share of the rows that would be unlike any in the data if given this value. "
        "The model's answers for them are guesses.",
    ),
    "histogram": ("Data", "The grey bars show how much of the data has each value."),
}
"""The legend label and definition of a layer, by its method or, if it has none, by its key."""
_COMPRESSED_TAIL_DEFINITION = (
    "Shaded end",
    "A few extreme values are squeezed together there, so slopes look steeper.",
)
_TERM_DEFINITIONS = [
    (
        "Extrapolation",
        "The share of the rows behind the average effect that are unlike the data. Where it is large, the verdict "
        "compares the average effect with one from realistic rows. Neither tests whether the model is accurate, or "
        "the effect causal.",
    ),
    (
        "Verdict",
        "The result of that comparison. A number in brackets after a feature is its correlation with this one.",
    ),
    ("Monotonic", "Every row's prediction runs only one way as the feature goes up."),
]


def relabel_layers(scene: Scene) -> Scene:
    """Return ``scene`` with the glossary's terms as its legend labels."""
    return replace(scene, layers=tuple(map(_relabel_layer, scene.layers)))


def build_glossary(all_results: Sequence[FeatureResults]) -> list[Fact]:
    """Return the definitions of the layers in the plots of ``all_results``, and of the report's other terms."""
    plots = [plot for results in all_results for plot in (results.effect_plot, results.fit_plot) if plot]
    used_keys = {_get_description_key(layer) for plot in plots for layer in plot.scene.legend_layers}
    if any(model.verdict.departure for results in all_results for model in results.results_by_model.values()):
        used_keys.add("ale")  # Such a verdict mentions ALE.
    glossary = [description for key, description in _LAYER_DESCRIPTIONS.items() if key in used_keys]
    glossary += _describe_bands(plots)
    if any(plot.layout.feature_axis.compressed_intervals for plot in plots):
        glossary.append(_COMPRESSED_TAIL_DEFINITION)
    return glossary + _TERM_DEFINITIONS


def _describe_bands(plots: Sequence[EffectPlot]) -> list[Fact]:
    """Return a definition of the bands that ``plots`` draw, which says what each kind covers, if there are any."""
    terms_by_band: dict[str, dict[str, None]] = {}
    for plot in plots:
        layout = plot.layout
        for curve in [*(curve for curve, _ in layout.styled_curves), *(region.curve for region in layout.groups)]:
            if layout.should_draw_band(curve) and curve.spread is None:
                term, _ = _LAYER_DESCRIPTIONS[curve.method]
                terms_by_band.setdefault(curve.band, {})[term] = None
    if not terms_by_band:
        return []
    sentences = [f"{', '.join(terms)}: {band}." for band, terms in terms_by_band.items()]
    return [("Bands", " ".join(["The shade or the bars around a curve.", *sentences]))]


def _get_description_key(layer: Layer) -> str:
    return layer.method or layer.key


def _relabel_layer(layer: Layer) -> Layer:
    description = _LAYER_DESCRIPTIONS.get(_get_description_key(layer))
    if not layer.label or description is None:
        return layer
    term, _ = description
    return replace(layer, label=term + layer.label_suffix)
