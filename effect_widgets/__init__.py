"""See how a feature moves a model's predictions, live in Jupyter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from effect_widgets import datasets
from effect_widgets._version import __version__ as __version__
from effect_widgets.explainer import Explainer
from effect_widgets.models.refitting import RefitError

if TYPE_CHECKING:
    from effect_widgets.export.report import report
    from effect_widgets.plotting.matplotlib.feature_grid import plot_features
    from effect_widgets.plotting.matplotlib.plot import plot
    from effect_widgets.widget.explainer_widget import ExplainerWidget
    from effect_widgets.widget.simulator import SimulatorWidget

__all__ = [
    "Explainer",
    "ExplainerWidget",
    "RefitError",
    "SimulatorWidget",
    "datasets",
    "plot",
    "plot_features",
    "report",
]

# Loaded on first use, so that a script pays for neither widgets nor drawing.
_MODULE_BY_NAME = {
    "ExplainerWidget": "widget.explainer_widget",
    "SimulatorWidget": "widget.simulator",
    "plot": "plotting.matplotlib.plot",
    "plot_features": "plotting.matplotlib.feature_grid",
    "report": "export.report",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
