"""The separation of classes by linear boundaries."""

import numpy as np
import pytest
import scipy.optimize

from effect_widgets.data.dependencies.ties.boundaries import are_classes_separable, separate_classes

DESIGN = np.column_stack([np.ones(500), np.random.default_rng(0).normal(size=(500, 4))])
CODES = np.digitize(DESIGN[:, 1:].sum(axis=1), [-1, 1])


def test_separate_classes_scores_each_pair_of_separable_classes():
    counts = np.bincount(CODES)
    scores = separate_classes(DESIGN, CODES)
    assert [np.sum(score > 0) for score in scores] == [counts[0], counts[0], counts[1]]
    assert [np.sum(score < 0) for score in scores] == [counts[1], counts[2], counts[2]]


def test_separate_classes_rejects_one_outlier_without_linear_program(monkeypatch):
    codes = CODES.copy()
    codes[np.linalg.norm(DESIGN, axis=1).argmin()] = 2
    monkeypatch.setattr(scipy.optimize, "linprog", lambda *args, **kwargs: pytest.fail("linprog was called"))
    assert separate_classes(DESIGN, codes) == []


def test_are_classes_separable_accepts_clear_margin_without_linear_program(monkeypatch):
    is_clear = np.abs(np.abs(DESIGN[:, 1:].sum(axis=1)) - 1) > 0.2
    monkeypatch.setattr(scipy.optimize, "linprog", lambda *args, **kwargs: pytest.fail("linprog was called"))
    assert are_classes_separable(DESIGN[is_clear], CODES[is_clear])


@pytest.mark.parametrize(("codes", "expected"), [([0, 0, 1, 1], True), ([0, 1, 0, 1], False)])
def test_are_classes_separable_decides_narrow_margin(codes, expected):
    design = np.column_stack([np.ones(4), [-1, -1e-4, 1e-4, 1]])
    assert are_classes_separable(design, np.array(codes)) is expected


@pytest.mark.parametrize("noise_scale", [0, 0.003, 0.03, 1])
def test_are_classes_separable_agrees_with_linear_program(noise_scale):
    rng = np.random.default_rng(1)
    for _ in range(3):
        scores = DESIGN @ rng.normal(size=5) + noise_scale * rng.normal(size=len(DESIGN))
        points = np.sign(scores)[:, None] * DESIGN
        solution = scipy.optimize.linprog(np.zeros(5), A_ub=points, b_ub=-np.ones(len(points)), bounds=(None, None))
        assert are_classes_separable(DESIGN, (scores > 0).astype(int)) == solution.success
