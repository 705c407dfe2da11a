"""Markers for the notebooks, whose cells nbval collects as tests."""

import pytest


def pytest_itemcollected(item):
    # Each notebook starts a kernel, so the quick tests run only the first.
    if item.path.suffix == ".ipynb" and item.path.name != "1_quickstart.ipynb":
        item.add_marker(pytest.mark.slow)
