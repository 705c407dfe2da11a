"""The numerical inverse of a response function, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from effect_widgets.models.outcomes.inversion import invert_response

VALUES = np.array([-1, 0, 0.5, 1, 1e15, np.nan])


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (np.exp, [np.nan, np.nan, np.log(0.5), 0, np.log(1e15), np.nan]),
        (np.expm1, [np.nan, *np.log1p(VALUES[1:])]),
        (np.square, [np.nan, *np.sqrt(VALUES[1:])]),
        (expit, [np.nan, np.nan, 0, np.nan, np.nan, np.nan]),
        (lambda x: -1_000 * x, VALUES / -1_000),
        (np.round, np.full(6, np.nan)),
    ],
)
def test_invert_response_matches_closed_form(response, expected):
    assert_allclose(invert_response(response, VALUES, np.array([0.01])), expected, atol=1e-12)
