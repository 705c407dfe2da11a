"""Rule text, which must be concise and must select exactly the rows that it describes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from effect_widgets import Explainer
from tests.effects.subgroups.rule_evaluation import MIXED_TABLE, evaluate_rule

X = MIXED_TABLE


@pytest.mark.parametrize(
    ("mask", "rule"),
    [
        (X.hr.isin([7, 8, 17, 18]), "7 ≤ hr ≤ 8 or 17 ≤ hr ≤ 18"),
        (~X.hr.isin([7, 8, 17, 18]), "not (7 ≤ hr ≤ 8 or 17 ≤ hr ≤ 18)"),
        (X.hr.isin([0, 1, 2, 3, 12, 13, 14]), "hr ≤ 3 or 12 ≤ hr ≤ 14"),
        (X.age.between(40, 50), "40 ≤ age ≤ 50"),
        (X.age.between(19, 50), "19 ≤ age ≤ 50"),
        (X.age.between(60, 88), "60 ≤ age ≤ 88"),
        (~X.age.between(41, 50), "age ≤ 40 or age > 50"),
        (X.age == 33, "age = 33"),
        (X.u.between(0.3, 0.31), "0.3 < u ≤ 0.31"),
        (X.u > 0.995, "u > 0.995"),
        (X.tenths <= 0.1, "tenths ≤ 0.15"),
        (~(X.gappy <= 0.5), "gappy > 0.5 or missing"),
        (X.gappy.isna(), "gappy is missing"),
        (X.kind.isin(list("bek")), "kind in {b, e, k}"),
        (X.kind.isin(list("abcdef")), "kind in {a, b, c, d, e, f}"),
        (X.kind != "c", "kind ≠ c"),
    ],
)
def test_contrast_recovers_rule_of_selection(mask, rule):
    assert Explainer(lambda X: X.u, X).contrast(mask).values.tolist() == [[rule, 1, 0]]
    assert_array_equal(evaluate_rule(rule, X), mask)


def test_splits_on_same_feature_merge_into_interval():
    regions = Explainer(lambda X: X.u * np.select([X.age > 70, X.age > 40], [3, 2], 0), X).regions("u")
    assert [region.rule for region in regions] == ["age ≤ 40", "40 < age ≤ 70", "age > 70"]


def test_long_list_of_categories_is_complete():
    table = X.assign(kind=X.age.mod(24).map("k{}".format))
    mask = X.age.mod(24) < 11
    rule = Explainer(lambda X: X.u, table).contrast(mask).rule[0]
    assert_array_equal(evaluate_rule(rule, table), mask)


@pytest.mark.parametrize("missing_hours", [[7, 8], [3]])
def test_negated_intervals_account_for_missing_values(missing_hours):
    table = X.assign(hr=X.hr.mask(X.hr.isin(missing_hours) & (X.age > 50)))[["hr", "u"]]
    mask = ~X.hr.isin([7, 8, 17, 18])
    contrast = Explainer(lambda X: X.u, table).contrast(mask)
    assert contrast.rule[0].startswith("not (")
    assert_array_equal(evaluate_rule(contrast.rule[0], table), mask)


def test_contrast_finds_best_pair_of_intervals():
    table = pd.DataFrame({"age": np.tile(np.arange(1, 11), 300)})
    mask = np.random.default_rng(0).random(3000) < np.array([0, 0.9, 0.8, 0, 0.1, 0.6, 0, 1, 0.9, 0])[table.age - 1]
    contrast = Explainer(lambda X: X.age, table).contrast(mask)
    assert contrast.rule[0] == "2 ≤ age ≤ 3 or 8 ≤ age ≤ 9"


@pytest.mark.parametrize("seed", range(6))
def test_numeric_rules_have_at_most_two_intervals(seed):
    """The slopes of the hours are unordered, so arbitrary sets of hours would fit best."""
    slopes = np.random.default_rng(seed).normal(size=24) + 3 * np.isin(np.arange(24), [7, 8, 17, 18])
    explainer = Explainer(lambda X: X.u * slopes[X.hr], X[["hr", "u"]])
    regions = [*explainer.regions("u"), *explainer.groups("u", "hr")]
    for region in regions:
        assert_array_equal(evaluate_rule(region.rule, X), region.mask, region.rule)
    for rule in [*(region.rule for region in regions), *explainer.contrast(slopes[X.hr] > 1).rule]:
        assert "{" not in rule
        assert rule.count("hr") <= 2, rule


@pytest.mark.parametrize("seed", range(8))
def test_rules_match_region_and_group_masks(seed):
    rng = np.random.default_rng(seed)
    features = rng.choice(["age", "hr", "tenths", "gappy", "kind"], 2, replace=False)
    slopes = {name: rng.normal(size=5) for name in features}
    thresholds = {name: np.sort(rng.choice(X[name].dropna(), 4)) for name in features}

    def predict(X):
        return X.u * sum(slopes[name][np.searchsorted(thresholds[name], X[name].to_numpy())] for name in features)

    explainer = Explainer(predict, X)
    for regions in (explainer.regions("u"), *(explainer.groups("u", name) for name in features)):
        assert np.sum([region.mask for region in regions], axis=0).tolist() == [1] * len(X)
        for region in regions:
            if not region.rule.startswith("any other"):
                assert_array_equal(evaluate_rule(region.rule, X), region.mask, region.rule)
