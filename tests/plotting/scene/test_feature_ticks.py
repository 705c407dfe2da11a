"""The labels of categories on axes, in every renderer."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from effect_widgets import Explainer, plot
from effect_widgets.plotting.scene.axes import FeatureAxis
from effect_widgets.plotting.scene.scene import Axis, Scene
from effect_widgets.plotting.scene.surface import HeatMap
from effect_widgets.plotting.svg import render_standalone_svg
from tests.plotting.test_labels import DWELLING_TYPES


def create_explainer(categories):
    kinds = pd.Series(categories * 4, dtype=object)
    return Explainer(lambda X: X.x, pd.DataFrame({"x": np.arange(len(kinds)) % 3, "kind": kinds}))


def create_axis(categories):
    pdp = create_explainer(categories).pdp("kind")
    return FeatureAxis.from_grids(pdp.scale, [pdp.positions], shows_missing=pdp.missing is not None)


def list_labels(axis):
    return [label for _, label in axis.ticks]


@pytest.mark.parametrize("category_count", [1, 2, 7, 40, 61])
def test_every_category_has_label_beside_missing(category_count):
    names = [f"c{index:02}" for index in range(category_count)]
    ticks = create_axis([*names, None]).build_scene_axis().ticks
    assert ticks == tuple(enumerate([*names, "missing"]))


def test_thinned_ticks_keep_missing_and_their_own_categories():
    names = [f"c{index:02}" for index in range(91)]
    ticks = create_axis([*names, None]).build_scene_axis().ticks
    assert ticks == tuple(enumerate([*names, "missing"]))[1::2]


@pytest.mark.parametrize(("category_count", "is_vertical"), [(29, False), (30, True), (44, True)])
def test_heat_map_names_every_column(category_count, is_vertical):
    names = [f"ward {index:02}" for index in range(category_count)]
    scene = HeatMap(create_explainer(names).pdp(("kind", "x"))).scene
    assert list_labels(scene.x_axis) == names
    assert scene.x_axis.has_vertical_labels == is_vertical


def test_svg_draws_every_vertical_label():
    names = [f"ward {index:02}" for index in range(61)]
    scene = Scene(create_axis(names).build_scene_axis(), Axis("y", 0, 1))
    assert set(names) <= set(ElementTree.fromstring(render_standalone_svg(scene, [])).itertext())


def test_categories_with_equal_text_have_distinct_labels():
    labels = list_labels(create_axis([1, "1", "missing", "other", None]).build_scene_axis())
    assert sorted(labels) == ["'1'", "'missing'", "1", "missing", "other"]


def test_long_categories_have_distinct_labels_on_every_axis():
    axis = create_axis(DWELLING_TYPES)
    for scene_axis in (axis.build_scene_axis(), axis.build_scene_axis(4, 34), axis.build_row_axis(6)):
        assert len(set(list_labels(scene_axis))) == len(DWELLING_TYPES)
    assert len(set(list_labels(axis.build_tile_axis()))) == 2
    ax = plot(create_explainer(DWELLING_TYPES).pdp("kind"))
    assert len({label.get_text() for label in ax.get_xticklabels()}) == len(DWELLING_TYPES)


def test_heat_map_names_every_row():
    names = [f"ward {index:02}" for index in range(70)]
    surface = create_explainer([*names, None]).pdp(("x", "kind"))
    svg = ElementTree.fromstring(render_standalone_svg(HeatMap(surface).scene, []))
    assert {*names, "missing"} <= set(svg.itertext())
    assert [label.get_text() for label in plot(surface).get_yticklabels()] == [*names, "missing"]
