"""Run one detector, without the curves that ``diagnose_model`` also checks."""

from effect_widgets.effects.diagnostics.detector import DetectorInput


def run_detector(detect, explainer, name="x"):
    scope = explainer.scope
    feature = next(feature for feature in scope.table.displayed_features if feature.name == name)
    return scope.run_effect(lambda context: detect(DetectorInput(context, None), feature))
