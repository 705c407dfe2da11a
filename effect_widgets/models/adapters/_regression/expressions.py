"""Analysis and evaluation of the Python expressions in a formula."""

import ast
from collections.abc import Collection

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray

_ELEMENTWISE_NUMPY_FUNCTIONS = ("where", "clip", "round")
"""The elementwise functions of numpy that are not ufuncs."""
_FORMULAIC_FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "exp2": np.exp2}
FORMULAIC_FUNCTION_NAMES = tuple(_FORMULAIC_FUNCTIONS)
_CONTRAST_NAMES = ("Treatment", "Sum", "Poly", "Helmert", "Diff")
STATEFUL_FUNCTION_NAMES = ("C", "center", "standardize", "scale", "bs", "cr", "cc", "te", *_CONTRAST_NAMES)
"""The functions of a formula that apply what they learned from the training data to each row."""
_CONTAINER_NODES = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Tuple, ast.List, ast.keyword)
_LEAF_NODES = (ast.Constant, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)


class _NotElementwiseError(Exception):
    """An expression may combine the values of several rows."""


def find_elementwise_variables(expression: str, function_names: Collection[str] = ()) -> list[str] | None:
    """Return the names that ``expression`` reads, or None unless it is known to treat each row separately.

    It may use arithmetic, numpy's elementwise functions, ``I``, ``Q`` and ``function_names``.
    """
    try:
        return list(dict.fromkeys(_list_variables(ast.parse(expression, mode="eval"), function_names)))
    except (SyntaxError, _NotElementwiseError):
        return None


def _list_variables(node: ast.AST, function_names: Collection[str]) -> list[str]:
    match node:
        case ast.MatMult() | ast.In() | ast.NotIn():
            raise _NotElementwiseError
        case ast.Name(id=name) if name in _CONTRAST_NAMES and name in function_names:
            return []
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return [name]
        case ast.Call() if _is_elementwise_function(node.func, function_names):
            children: list[ast.AST] = [*node.args, *node.keywords]
        case _ if isinstance(node, _CONTAINER_NODES + _LEAF_NODES):
            children = list(ast.iter_child_nodes(node))
        case _:
            raise _NotElementwiseError
    return [name for child in children for name in _list_variables(child, function_names)]


def _is_elementwise_function(node: ast.AST, function_names: Collection[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name == "I" or name in function_names
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            function = getattr(np, name, None)
            # A ufunc with a signature, such as matmul, works on whole arrays.
            return name in _ELEMENTWISE_NUMPY_FUNCTIONS or (isinstance(function, np.ufunc) and not function.signature)
    return False


def evaluate_expression(expression: str, frame: pd.DataFrame) -> FloatArray:
    """Evaluate on ``frame`` an ``expression`` that ``find_elementwise_variables`` accepts."""
    namespace = {"__builtins__": {}, "np": np, "I": lambda values: values, "Q": frame.get, **_FORMULAIC_FUNCTIONS}
    with np.errstate(all="ignore"):
        return np.asarray(eval(expression, namespace, dict(frame.items())), dtype=float)
