"""A classifier of three classes with a closed form, and a table with a category, a segment and missing values."""

import numpy as np
import pandas as pd

CLASS_NAMES = ["low", "mid", "high"]


def make_class_table(row_count=90):
    """Return X and y. ``site`` is north in the first third of the rows, where ``a`` is larger."""
    rng = np.random.default_rng(0)
    is_north = np.arange(row_count) < row_count // 3
    X = pd.DataFrame(
        {
            "a": rng.normal(size=row_count) + 2 * is_north,
            "b": np.where(np.arange(row_count) % 9 == 4, np.nan, rng.normal(size=row_count)),
            "site": pd.Categorical(np.where(is_north, "north", "south")),
        }
    )
    y = [rng.choice(CLASS_NAMES, p=probabilities) for probabilities in SoftmaxModel().predict_proba(X)]
    return X, pd.Series(y, name="level")


class SoftmaxModel:
    """``a`` moves the odds of high against low, and ``b`` those of mid. It counts the rows that it predicts."""

    classes_ = np.array(CLASS_NAMES)

    def __init__(self):
        self.row_counts = []

    def predict_proba(self, X):
        self.row_counts.append(len(X))
        scores = np.exp(np.column_stack([-X.a, 2 * X.b.fillna(0.5), X.a + 0.3 * (X.site == "north")]))
        return scores / scores.sum(axis=1, keepdims=True)


def compute_class_pdps(X, feature_name, values):
    """Return the PDP of each class at ``values``, by class name."""
    means = [SoftmaxModel().predict_proba(X.assign(**{feature_name: value})).mean(axis=0) for value in values]
    return dict(zip(CLASS_NAMES, np.transpose(means), strict=True))
