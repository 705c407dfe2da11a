"""The bundled datasets."""

from importlib.resources import files

import pytest

from effect_widgets import datasets


def test_concrete_matches_published_statistics():
    X, y = datasets.load_concrete()
    assert X.shape == (1030, 8)
    assert y.name == "compressive_strength"
    assert X.age.nunique() == 14
    assert X.water.corr(X.superplasticizer) == pytest.approx(-0.66, abs=0.005)


def test_bikes_matches_published_statistics():
    X, y = datasets.load_bikes()
    assert X.shape == (8645, 10)
    assert y.sum() == 1_243_103
    assert X.season[0] == "winter"
    assert X.isna().sum().sum() == 0


def test_penguins_matches_published_statistics():
    X, y = datasets.load_penguins()
    assert X.shape == (344, 7)
    assert X.sex.isna().sum() == 11
    assert y.nunique() == 3


def test_notice_lists_authors_and_licenses():
    notice = files("effect_widgets.datasets").joinpath("data", "NOTICE.md").read_text(encoding="utf-8")
    assert all(name in notice for name in ("Yeh", "Fanaee-T", "Horst", "CC BY 4.0", "CC0"))
