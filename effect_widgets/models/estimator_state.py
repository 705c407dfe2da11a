"""Snapshots of a built-in estimator's state, which detect a refit without calling the model."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import is_

import numpy as np

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters import ModelAdapter, StateReader, create_adapter, load_adapter_classes
from effect_widgets.models.arrays import snapshot_array

type _MemberReader = Callable[[], Iterable[Estimator]]

_STATELESS_PACKAGES = ("builtins", "numpy", "scipy", "pandas", "ctypes")
_MAX_FULLY_VISITED_MEMBERS = 32


class EstimatorState:
    """A snapshot of an estimator's attributes, including those of its nested steps and members.

    Some transformers reassign attributes on every call. Those that differ from ``previous_state``, a snapshot from
    before a call, are ignored.
    """

    def __init__(self, adapter: ModelAdapter, previous_state: "EstimatorState | None" = None) -> None:
        self.is_complete = True
        """Whether the model consists only of built-in objects. A user's functions and classes are not inspected."""
        self.has_functions = False
        """Whether the model holds a function, which may use other rows of a batch even if it is a library's."""
        if previous_state:
            self._previous_attributes = previous_state._attributes_by_id
        else:
            self._previous_attributes = {}
        self._attributes_by_id: dict[int, dict[str, object]] = {}
        self._identity_checks: list[tuple[_MemberReader, list[object]]] = []
        self._equality_checks: list[tuple[StateReader, object]] = []
        self._visit_value(adapter.estimator)
        self.is_complete &= id(adapter.estimator) in self._attributes_by_id
        self._add_equality_check(adapter.get_root_state_reader())
        self._previous_attributes = {}

    @property
    def is_unchanged(self) -> bool:
        for read_members, expected_members in self._identity_checks:
            members = list(read_members())
            if len(members) != len(expected_members) or not all(map(is_, members, expected_members)):
                return False
        return all(read_state() == expected_state for read_state, expected_state in self._equality_checks)

    def _add_identity_check(self, read_members: _MemberReader) -> list[object]:
        """Record and return the current members. The references prevent new objects from reusing their ids."""
        members = list(read_members())
        self._identity_checks.append((read_members, members))
        return members

    def _add_equality_check(self, read_state: StateReader | None) -> None:
        if read_state is not None:
            self._equality_checks.append((read_state, read_state()))

    def _visit_value(self, value: object) -> None:
        if value is None or isinstance(value, int | float | str | np.generic | type):
            return
        if id(value) in self._attributes_by_id:
            return
        if isinstance(value, np.ndarray) and _is_estimator_array(value):
            self._visit_members(lambda: value.ravel().tolist())
        elif isinstance(value, np.ndarray):
            self._add_equality_check(partial(snapshot_array, value))
        elif isinstance(value, dict):
            self._visit_members(value.values)
        elif isinstance(value, list | tuple):
            self._visit_members(value.__iter__)
        elif hasattr(value, "__self__"):  # A bound method, whose object may change.
            self.is_complete = False
        else:
            self.has_functions |= callable(value) and not isinstance(value, np.ufunc)
            package = (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]
            if _has_readable_state(package):
                self._visit_object(value)
            elif not _is_stateless(package):
                self.is_complete = False

    def _visit_members(self, read_members: _MemberReader) -> None:
        members: list[Estimator] = self._add_identity_check(read_members)
        visited_members = members
        if len(members) > _MAX_FULLY_VISITED_MEMBERS:
            are_trees = all(hasattr(member, "tree_") for member in members)
            are_boosting_rounds = all(isinstance(member, list) for member in members)
            if are_trees:
                self._add_identity_check(lambda: [member.tree_ for member in members])
            if are_trees or are_boosting_rounds:  # Checking every tree in full would cost as much as a PDP.
                visited_members = [members[0], members[-1]]
        for member in visited_members:
            self._visit_value(member)

    def _visit_object(self, instance: object) -> None:
        attributes = dict(getattr(instance, "__dict__", {}))
        self._attributes_by_id[id(instance)] = attributes
        previous_attributes = self._previous_attributes.get(id(instance), attributes)
        volatile_names = {
            name for name, value in attributes.items() if previous_attributes.get(name, value) is not value
        }

        def read_stable_attributes() -> list[object]:
            return [value for name, value in vars(instance).items() if name not in volatile_names]

        if attributes:
            for value in self._add_identity_check(read_stable_attributes):
                self._visit_value(value)
        self._add_equality_check(create_adapter(instance).get_state_reader())


def _is_estimator_array(array: np.ndarray) -> bool:
    return array.dtype == object and bool(array.size) and hasattr(array.flat[0], "fit")


def _has_readable_state(package: str) -> bool:
    return load_adapter_classes().get(package, ModelAdapter).has_readable_state


def _is_stateless(package: str) -> bool:
    if package in _STATELESS_PACKAGES:
        return True
    return any(package in adapter_class.stateless_packages for adapter_class in load_adapter_classes().values())
