"""The trait types with which ``Settings`` declares its options."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, Literal

import traitlets

from effect_widgets.settings.context import SettingsContext
from effect_widgets.settings.validators import validate_boolean, validate_integer_range
from effect_widgets.validation import validate_choice

InvalidationScope = Literal["results", "layout", "details", "nothing"]
"""What a change to an option invalidates.

"results" are computed from many rows, "layout" is how those are drawn, and "details" are the results for single rows
and the content beside the plot.
"""
type Validator[T] = Callable[[SettingsContext, str, Any], T]
"""A function of the context, the option's name and a proposed value. It returns the value to store."""


class Option[T](traitlets.TraitType):
    """A trait of ``Settings``. ``AppState`` calls its ``validator`` on each assignment."""

    def __init__(self, default: T, invalidation_scope: InvalidationScope, help: str, validator: Validator[T]) -> None:
        super().__init__(help=help)
        self.initial_value = default
        self.invalidation_scope = invalidation_scope
        self.validator = validator

    def make_dynamic_default(self) -> T:
        return copy(self.initial_value)

    if TYPE_CHECKING:

        def __get__(self, settings: object, owner: object = None) -> T: ...  # type: ignore[override]


class BooleanOption(Option[bool]):
    """An option that is True or False. With a ``label``, it gets a checkbox under Options."""

    def __init__(
        self,
        default: bool,
        invalidation_scope: InvalidationScope,
        help: str,
        label: str = "",
        validator: Validator[bool] = validate_boolean,
    ) -> None:
        super().__init__(default, invalidation_scope, help, validator)
        self.label = label


def create_integer_option(
    default: int, invalidation_scope: InvalidationScope, help: str, minimum: int, maximum: int
) -> Option[int]:
    return Option(
        default, invalidation_scope, help, lambda _, name, value: validate_integer_range(name, value, minimum, maximum)
    )


def create_choice_option(choices: tuple[str, ...], invalidation_scope: InvalidationScope, help: str) -> Option[str]:
    """Create an option whose default is the first of ``choices``."""
    return Option(choices[0], invalidation_scope, help, lambda _, name, value: validate_choice(name, value, choices))


def create_nullable_option[T](
    invalidation_scope: InvalidationScope, help: str, validator: Validator[T]
) -> Option[T | None]:
    """Create an option whose default is None. ``validator`` receives only the other values."""

    def validate_unless_none(context: SettingsContext, name: str, value: object) -> T | None:
        if value is None:
            return None
        return validator(context, name, value)

    return Option(None, invalidation_scope, help, validate_unless_none)
