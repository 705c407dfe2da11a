import pytest

from effect_widgets import Explainer
from tests.plotting.matplotlib.helpers import X, Y, predict_cost


@pytest.fixture(scope="package")
def explainer():
    return Explainer(predict_cost, X, Y)
