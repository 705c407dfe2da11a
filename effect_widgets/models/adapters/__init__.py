"""One adapter for each model library.

To support a library, add a module that is named after its top-level package. It subclasses ``ModelAdapter``,
overrides what differs from the defaults, and assigns the class to ``ADAPTER_CLASS``. It must not import the library at
module level. Modules whose names start with an underscore are shared code.
"""

from effect_widgets.models.adapters._base import ClassLabels, ModelAdapter, PredictFunction, StateReader
from effect_widgets.models.adapters._factory import (
    create_adapter,
    find_inner_adapters,
    find_method_owner,
    load_adapter_classes,
)
from effect_widgets.models.adapters._objectives import SCORE, DecisionThreshold, Statistic

__all__ = [
    "SCORE",
    "ClassLabels",
    "DecisionThreshold",
    "ModelAdapter",
    "PredictFunction",
    "StateReader",
    "Statistic",
    "create_adapter",
    "find_inner_adapters",
    "find_method_owner",
    "load_adapter_classes",
]
