"""The test of whether a discrete column determines another. It is shared by derived columns and ties."""

import numpy as np
import pandas as pd

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.column_values import MIN_EVIDENCE_BITS

MAX_LOOKUP_KEYS = 32
"""The number of values above which a column is treated as an identifier, which determines any attribute."""
_MAX_BALANCED_KEYS = 12
"""The same limit if every value has about the same number of rows, as the subjects of a panel do."""
_MAX_BALANCED_DISPERSION = 0.25
_MIN_ROWS_PER_KEY = 10
_ROWS_PER_EXCEPTION = 200

DATE_PARTS = ("year", "quarter", "month", "day", "day_of_week", "day_of_year", "hour", "minute")


def extract_date_part(dates: pd.Series, part: str) -> pd.Series:
    """Return ``part``, one of ``DATE_PARTS``, of ``dates`` as floats."""
    return pd.Series(getattr(pd.DatetimeIndex(dates), part), dtype=float)


def get_max_exception_count(row_count: int) -> int:
    """Return how many of ``row_count`` rows may violate a tie. A few wrong entries do not make its columns free."""
    return row_count // _ROWS_PER_EXCEPTION


def is_identifier(keys: FloatArray) -> bool:
    """Return whether ``keys``, a whole column, identifies subjects, so that what it determines are their attributes."""
    codes = pd.factorize(keys)[0]
    counts = np.bincount(codes[codes >= 0])
    if len(counts) <= _MAX_BALANCED_KEYS:
        return False
    return len(counts) > MAX_LOOKUP_KEYS or bool(counts.var() < _MAX_BALANCED_DISPERSION * counts.mean())


def encode_combinations(columns: FloatArray) -> IntArray:
    """Return a code for each row's combination of ``columns``, of shape (columns, rows). NaN is a value."""
    codes = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for values in columns[1:]:
        codes = pd.factorize(codes * len(codes) + pd.factorize(values, use_na_sentinel=False)[0])[0]
    return codes


def find_first_rows(codes: IntArray) -> IntArray:
    """Return the index of the first occurrence of each code, for codes that are numbered in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def count_lookup_exceptions(key_codes: IntArray, targets: FloatArray) -> int:
    """Count the rows whose target is not the most frequent one for their key."""
    if not len(key_codes):
        return 0
    pair_codes = pd.factorize(key_codes * len(key_codes) + pd.factorize(targets, use_na_sentinel=False)[0])[0]
    max_counts = np.zeros(key_codes.max() + 1, dtype=int)
    np.maximum.at(max_counts, key_codes, np.bincount(pair_codes)[pair_codes])
    return int(len(key_codes) - max_counts.sum())


def has_lookup_evidence(key_codes: IntArray, targets: FloatArray) -> bool:
    """Return whether it would be no coincidence for equal keys to have equal ``targets``, in these distinct rows."""
    is_repeat = pd.Index(key_codes).duplicated()
    if len(key_codes) < _MIN_ROWS_PER_KEY * np.sum(~is_repeat):
        return False
    target_codes = pd.factorize(targets, use_na_sentinel=False)[0]
    probabilities = np.bincount(target_codes)[target_codes[is_repeat]] / len(target_codes)
    return bool(-np.log2(probabilities).sum() >= MIN_EVIDENCE_BITS)


def is_lookup_table(values: FloatArray) -> bool:
    """Return whether the other columns of ``values`` determine the last, in nearly all rows."""
    nonmodal_count = values.shape[1] - int(np.bincount(encode_combinations(values[-1:])).max(initial=0))
    exception_count = count_lookup_exceptions(encode_combinations(values[:-1]), values[-1])
    return exception_count <= get_max_exception_count(nonmodal_count)
