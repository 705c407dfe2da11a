import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import effect_widgets
from effect_widgets import datasets

pytest.register_assert_rewrite("tests.support")
matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def concrete():
    return datasets.load_concrete()


@pytest.fixture(scope="session")
def forest(concrete):
    return RandomForestRegressor(20, random_state=0).fit(*concrete)


@pytest.fixture(scope="session")
def penguins():
    """Return a fitted pipeline, its raw table, and the species."""
    X, y = datasets.load_penguins()
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(X.select_dtypes("number"))),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["island", "sex"]),
    )
    return make_pipeline(columns, LogisticRegression()).fit(X, y), X, y


@pytest.fixture(scope="session")
def bikes():
    from lightgbm import LGBMRegressor

    X, y = datasets.load_bikes()
    return LGBMRegressor(verbose=-1).fit(X, y), X, y


@pytest.fixture
def make_widget(monkeypatch):
    """Return a factory of widgets that are closed after the test. By default it waits for the final plot.

    The widgets display their row's details under ipywidgets 7 too, so that tests read the same text in every version.
    """
    monkeypatch.setattr("effect_widgets.widget.explainer_widget.may_save_displayed_state", lambda: False)
    widgets = []

    def create_widget(*args, wait=True, **options):
        widget = effect_widgets.ExplainerWidget(*args, **options)
        widgets.append(widget)
        return widget.wait() if wait else widget

    yield create_widget
    for widget in widgets:
        widget.close()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
