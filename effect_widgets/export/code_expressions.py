"""Formatting of values and method calls as Python expressions."""

from typing import Any

import pandas as pd

from effect_widgets.app.plan import MethodCall
from effect_widgets.settings import Settings
from effect_widgets.validation import to_python_scalar

_MAX_LISTED_ROWS = 30


class VariableName(str):
    """A variable of the generated code, which is formatted without quotes."""

    def __repr__(self) -> str:
        return str(self)


class ExpressionFormatter:
    """A formatter that replaces long or repeated values with variables, and records those variables."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.definitions: dict[str, str] = {}
        """The expression for each variable that the generated code assigns."""
        self.required_variables: dict[str, str] = {}
        """A description of each variable that the user must define, in the order of the code's header."""

    def format_value(self, value: object) -> str:
        selection = self._settings.selection
        grid = self._settings.grid
        if value is selection and len(selection) > _MAX_LISTED_ROWS:
            description = f"the positions of the {len(selection):,} selected rows, as in widget.selection"
            self.required_variables["selection"] = description
            return "selection"
        if isinstance(value, MethodCall):
            self.definitions["grid"] = self.format_method_call("ex", value)
            return "grid"
        if grid is not None and value is grid:
            self.definitions["grid"] = self.format_value(list(grid))
            return "grid"
        if isinstance(value, dict):
            items = ", ".join(f"{self.format_value(key)}: {self.format_value(item)}" for key, item in value.items())
            return f"{{{items}}}"
        if isinstance(value, tuple | list):
            items = ", ".join(map(self._format_tuple_item, value))
            return f"({items},)" if len(value) == 1 else f"({items})"
        return _format_scalar(value)

    def format_method_call(self, receiver: str, call: MethodCall[object]) -> str:
        keywords = [f"{name}={self.format_value(value)}" for name, value in call.kwargs.items()]
        arguments = [self.format_value(value) for value in call.args]
        return f"{receiver}.{call.method.__name__}({', '.join(arguments + keywords)})"

    def _format_tuple_item(self, item: object) -> str:
        # The two grids of a pair are written inline, since there is only one ``grid`` variable.
        if isinstance(item, MethodCall):
            return self.format_method_call("ex", item)
        return self.format_value(item)


def _format_scalar(value: Any) -> str:
    if value is None:
        return "None"
    if pd.isna(value):
        return "float('nan')"
    if type(value).__name__ in ("datetime64", "timedelta64"):
        value = pd.Index([value])[0]
    if value in (float("inf"), -float("inf")):
        return f"float('{value}')"
    return repr(to_python_scalar(value))
