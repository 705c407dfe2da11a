"""Argument checks, and helpers that format error messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from operator import length_hint
from typing import Any

import numpy as np

_MAX_LIST_LENGTH = 100_000_000


def to_python_scalar(value: object) -> Any:
    """Unwrap a numpy scalar, whose repr would clutter a message. Return any other ``value`` unchanged."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    return value


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join the first ``max_count`` of ``items`` with commas, and append the total count if any are omitted."""
    texts = [str(item) for item in items]
    if len(texts) > max_count:
        suffix = f", ... ({len(texts):,} in all)"
    else:
        suffix = ""
    return ", ".join(texts[:max_count]) + suffix


def format_unknown_name_error(
    description: str, value: object, valid_names: Sequence[object], list_heading: str, max_count: int = 30
) -> str:
    """Return the error message for a ``value`` that is not in ``valid_names``, suggesting the closest match.

    The format is "Unknown <description> <value>. Did you mean <match>? <list_heading>: <valid_names>."
    """
    names_by_text = {str(name).lower(): name for name in valid_names}
    matches = get_close_matches(str(value).lower(), names_by_text, n=1)
    if matches:
        hint = f" Did you mean {to_python_scalar(names_by_text[matches[0]])!r}?"
    else:
        hint = ""
    name_list = format_list(valid_names, max_count)
    return f"Unknown {description} {to_python_scalar(value)!r}.{hint} {list_heading}: {name_list}."


def validate_choice(argument_name: str, value: object, choices: Sequence[object]) -> str:
    """Return ``value`` if it is a string in ``choices``, and raise ValueError otherwise."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(format_unknown_name_error(argument_name, value, choices, "Choose from"))
    return value


def validate_size(count: int, max_count: int, subject: str, unit: str, hint: str) -> None:
    """Raise ValueError if ``subject``, which is yet to be allocated, would have more than ``max_count`` of ``unit``."""
    if count > max_count:
        raise ValueError(f"{subject} would have {count:,} {unit}, which is over the limit of {max_count:,}. {hint}")


def is_integer(value: object) -> bool:
    """Return whether ``value`` is a Python or numpy integer. Booleans are excluded."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def coerce_to_tuple(argument_name: str, values: object) -> tuple[Any, ...]:
    """Convert an iterable to a tuple. A string counts as a single item."""
    if isinstance(values, str):
        return (values,)
    if not np.iterable(values):
        raise ValueError(f"{argument_name} must be a list; got {values!r}.")
    validate_size(length_hint(values), _MAX_LIST_LENGTH, argument_name, "items", "Pass a shorter list.")
    return tuple(values)
