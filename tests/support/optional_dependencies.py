"""CatBoost, or on a Python version for which it has no build, a stub that skips any test that fits it."""

import sys
from types import SimpleNamespace

import pytest


def _skip_test(*_, **__):
    pytest.skip("CatBoost has no build for this Python")


class CatBoostStub:
    """A model that can be listed among a test's parameters, but not fitted."""

    def __init__(self, *_, **__):
        pass

    fit = _skip_test
    __sklearn_clone__ = _skip_test


if sys.version_info < (3, 15):
    import catboost
else:
    model_classes = dict.fromkeys(["CatBoost", "CatBoostClassifier", "CatBoostRegressor"], CatBoostStub)
    catboost = SimpleNamespace(Pool=_skip_test, **model_classes)
