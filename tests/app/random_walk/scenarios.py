"""A table with ambiguous labels, and the models and segments of it that a random walk explains."""

import time

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from effect_widgets import Explainer

ROW_COUNT = 160
CLASSES = ("high", "low", "medium")
STYLES = (
    "One_and_Half_Story_Finished_All_Ages",
    "One_and_Half_Story_Unfinished_All_Ages",
    "One_and_Half_Story_PUD_All_Ages",
    "missing",
    "bell\x07",
)
SEASONS = ("winter", "spring", "summer")

_rng = np.random.default_rng(0)
_sizes = _rng.normal(size=ROW_COUNT).round(2)
X = pd.DataFrame(
    {
        "size": _sizes,
        "load": pd.Series(_sizes + _rng.normal(size=ROW_COUNT)).round(2).mask(_rng.random(ROW_COUNT) < 0.1),
        "age": _rng.integers(0, 12, ROW_COUNT),
        "style": pd.Series(_rng.choice(STYLES, ROW_COUNT)).mask(_rng.random(ROW_COUNT) < 0.1),
        "season": _rng.choice(SEASONS, ROW_COUNT),
    }
)
Y = pd.Series(np.array(CLASSES)[np.digitize(_sizes * (X.age - 4) / 4 + _rng.normal(size=ROW_COUNT), [-0.5, 0.5])])


def _build_design_matrix(table):
    size = table["size"].to_numpy(float)
    age = table["age"].to_numpy(float)
    load = np.nan_to_num(table["load"].to_numpy(float), nan=2)
    style = table["style"].to_numpy(object, na_value="")
    is_winter = table["season"].to_numpy(object) == "winter"
    return np.column_stack([size, size * age, age, load, is_winter * size, *(style == name for name in STYLES)])


class SoftmaxClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose fit is one least squares solution. Each prediction first sleeps for ``delay_seconds``."""

    def __init__(self, scale=3.0, delay_seconds=0.0):
        self.scale = scale
        self.delay_seconds = delay_seconds

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        indicators = np.asarray(y)[:, None] == self.classes_
        self.coef_ = self.scale * np.linalg.lstsq(_build_design_matrix(X), indicators.astype(float))[0]
        return self

    def predict_proba(self, X):
        time.sleep(self.delay_seconds)
        weights = np.exp(_build_design_matrix(X) @ self.coef_)
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Scenario:
    """The explainers of a widget, and the model and the rows behind each, by the name in the widget's ``model``."""

    def __init__(self, layout):
        model = SoftmaxClassifier().fit(X, Y)
        if layout == "segments":
            self.explainers = Explainer(model, X, Y).split("season")
            self.models = dict.fromkeys(SEASONS, model)
            self.tables = {season: X[X.season == season] for season in SEASONS}
        elif layout == "models":
            self.models = {"sharp": model, "flat": SoftmaxClassifier(scale=1.0).fit(X, Y)}
            self.explainers = {name: Explainer(member, X, Y) for name, member in self.models.items()}
            self.tables = dict.fromkeys(self.models, X)
        else:
            self.explainers = Explainer(model, X, Y)
            self.models = {None: model}
            self.tables = {None: X}

    def predict_rows(self, model_name, output, table, edits):
        """Return the model's own probability of the class ``output`` for ``table``, with the columns in ``edits``."""
        columns = {name: np.nan if value is None else value for name, value in edits.items()}
        model = self.models[model_name]
        return model.predict_proba(table.assign(**columns))[:, list(model.classes_).index(output)]
