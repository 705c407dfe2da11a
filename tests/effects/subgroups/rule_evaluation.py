"""A parser of rule text that uses none of the package's code, and a table with each column type that rules describe."""

import re

import numpy as np
import pandas as pd


def _make_mixed_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, 2000),
            "hr": rng.integers(0, 24, 2000),
            "u": rng.random(2000),
            "tenths": rng.normal(size=2000).round(1).astype("float32"),
            "gappy": np.where(rng.random(2000) < 0.2, np.nan, rng.random(2000)),
            "kind": rng.choice(list("abcdefghijkl"), 2000),
        }
    )


MIXED_TABLE = _make_mixed_table()


def evaluate_rule(rule, table):
    """Return the mask of the rows of ``table`` that satisfy the text ``rule``."""
    if " and " in rule:
        return np.all([evaluate_rule(clause, table) for clause in rule.split(" and ")], axis=0)
    if match := re.fullmatch(r"(not )?\((.*)\)", rule):
        return evaluate_rule(match[2], table) != bool(match[1])
    rule = rule.replace("−", "-")
    column = table[next(token for token in rule.split() if token in table)]
    mask = np.zeros(len(table), dtype=bool)
    for clause in rule.split(" or "):
        if clause.endswith(("missing", "known")):
            mask |= column.isna() == clause.endswith("missing")
        elif match := re.fullmatch(r"\S+ (=|≠|in|not in) \{?(.*?)\}?", clause):
            operator, items_text = match.groups()
            is_member = _evaluate_membership(column, items_text.split(", "))
            mask |= (is_member == (operator in ("=", "in"))) & column.notna()
        else:
            mask |= table.eval(clause.replace("≤", "<="))
    return np.asarray(mask)


def _evaluate_membership(column, items):
    """Return where ``column`` matches one of ``items``, which are categories or a single number."""
    if column.dtype.kind not in "iuf":
        return column.isin(items)
    (number,) = items
    return column == float(number)
