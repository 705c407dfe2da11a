"""Derived columns that are declared with the ``derived`` option."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effect_widgets import Explainer
from tests.data.dependencies.sample_data import AGE_TABLE, COLOUR_TABLE

INTERACTION_TABLE = AGE_TABLE.assign(age2=AGE_TABLE.age**2, cross=AGE_TABLE.age**2 * AGE_TABLE.other)
INTERACTION_DERIVED = {"cross": lambda X: X.age2 * X.other}


def test_derived_column_depends_on_derived_and_dummy_columns():
    derived = {"big": lambda X: X.slope > 0.5, "slope": lambda X: X.x * X.colour_green}
    table = pd.get_dummies(COLOUR_TABLE).assign(slope=derived["slope"], big=derived["big"])
    explainer = Explainer(lambda X: X.slope + 10 * X.big, table, derived=derived)
    expected = np.outer(COLOUR_TABLE.x + 10 * (COLOUR_TABLE.x > 0.5), [0, 0, 1])
    assert_allclose(explainer.ice("colour").values, expected)


def test_declared_column_depends_on_detected_column():
    explainer = Explainer(lambda X: X.cross, INTERACTION_TABLE, derived=INTERACTION_DERIVED)
    assert_allclose(explainer.ice("age", grid=[20, 30]).values, np.outer(AGE_TABLE.other, [400, 900]))


def test_widget_rejects_explainers_with_different_derived_options(make_widget):
    explainers = {
        "linked": Explainer(lambda X: X.cross, INTERACTION_TABLE, derived=INTERACTION_DERIVED),
        "plain": Explainer(lambda X: X.cross, INTERACTION_TABLE),
    }
    with pytest.raises(ValueError, match=r"different options for .*derived"):
        make_widget(explainers)


@pytest.mark.parametrize("seed", range(4))
def test_function_of_batch_quantile_is_refused(seed):
    derived = {"capped": lambda X: X.other.clip(upper=X.other.quantile(0.9))}
    table = AGE_TABLE.sample(frac=1, random_state=seed).assign(**derived)
    with pytest.raises(ValueError, match="in different batches"):
        Explainer(lambda X: X.capped, table, derived=derived)


def test_declared_function_has_source_that_matters_in_one_row():
    table = pd.DataFrame({"a": np.random.default_rng(0).normal(size=3000), "b": 0.0, "c": 1.0})
    table.loc[1, "b"] = 5

    def compute_total(X):
        return X.filter(["a", "b"]).sum(axis=1)

    explainer = Explainer(lambda X: X.total, table.assign(total=compute_total), derived={"total": compute_total})
    assert explainer.linked_columns == {"total": "it follows a, b"}
