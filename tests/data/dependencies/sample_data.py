"""Tables for the tests of column dependencies, and helpers that operate on them."""

import re

import numpy as np
import pandas as pd

from effect_widgets import Explainer

# Every random column is drawn here, so that no test's data depends on which tests ran before it.
_rng = np.random.default_rng(0)
COLOUR_TABLE = pd.DataFrame({"colour": _rng.choice(["blue", "green", "dark_red"], 600), "x": np.linspace(0, 1, 600)})
COLOUR_TARGET = COLOUR_TABLE.x + COLOUR_TABLE.colour.map({"blue": 0, "dark_red": 5, "green": 10})
AGE_TABLE = pd.DataFrame({"age": _rng.integers(18, 81, 500), "other": _rng.normal(size=500)})
NUMERIC_TABLE = pd.DataFrame(
    {"a": _rng.uniform(1, 2, 400), "b": _rng.uniform(3, 5, 400), "hour": _rng.integers(0, 24, 400)}
)
HOME_COLUMNS = {"home_type": _rng.choice(list("ab"), 600), "home_owner": _rng.integers(1, 4, 600).astype(str)}
FADED_COLUMN = _rng.random(600) < 0.3
UNIFORM_COLUMN = _rng.random(600)
TOWN_TABLE = pd.DataFrame(
    {"town": [f"t{index % 400}" for index in range(1200)], "code": np.arange(1200) % 7 * 100, "x": _rng.random(1200)}
)


def parse_suggested_options(note):
    """Return the keyword argument that ``note`` tells the user to pass, as a dict."""
    keyword_source = re.search(r"[Pp]ass (\w+=\{.*\})\.$", note)[1]
    return eval(f"dict({keyword_source})", {"np": np})


def standardize_columns(table):
    return (table - table.astype(float).mean()) / table.astype(float).std()


def make_source_table(row_count, seed=0):
    """Return independent columns of several kinds, to which a test adds dependent ones."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "a": rng.uniform(1, 10, row_count),
            "b": rng.uniform(1, 10, row_count),
            "z": rng.normal(size=row_count),
            "income": rng.lognormal(10, 0.6, row_count),
            "age": rng.integers(18, 80, row_count),
            "weekday": rng.integers(7, size=row_count),
            "flag": rng.integers(2, size=row_count),
            "job": rng.choice(list("pqrstu"), row_count),
            "date": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1_000, size=row_count), unit="D"),
        }
    )


def predict_zero(X):
    return np.zeros(X.shape[0])


def find_tie_text(X, feature, **options):
    """Return the note that the thorough search gives for ``feature``, or None. It is faster than ``verdict``."""
    table = Explainer(predict_zero, X, **options).scope.table
    note = table.ties.find_note(table.get_feature(feature).edited_column_indices, is_thorough=True)
    return note and note.format_text()
