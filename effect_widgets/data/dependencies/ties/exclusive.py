"""Binary columns that are never active together, although their names do not show that they are dummies."""

import numpy as np

from effect_widgets._typing import BoolArray
from effect_widgets.data.dependencies.one_hot import SIGNIFICANCE_LEVEL, compute_exclusion_log_probability
from effect_widgets.data.dependencies.ties.tie import VariableSample

_MAX_MEMBER_COUNT = 60


def find_exclusive_variables(sample: VariableSample, variable: int) -> list[int]:
    """Return ``variable`` and the binary columns of ``sample`` that exclude it and each other in all rows.

    The result is empty unless independent columns would have been active together.
    """
    if sample.max_ranks[variable] != 1 or sample.is_missing[variable].any():
        return []
    is_flag = np.array([other.is_column and not other.is_nominal for other in sample.variables])
    is_flag &= sample.max_ranks == 1
    if not is_flag[variable]:
        return []
    flags = np.flatnonzero(is_flag & ~sample.is_missing.any(axis=1))
    indicators = sample.dense_ranks[flags][:, np.argsort(sample.row_indices)] == 1
    members = [variable]
    is_active = indicators[flags == variable][0]
    max_log_probability = np.log(SIGNIFICANCE_LEVEL / len(flags))
    for flag in np.argsort(-indicators.sum(axis=1), kind="stable").tolist():
        if np.any(indicators[flag] & is_active) or len(members) == _MAX_MEMBER_COUNT:
            continue
        candidates = [*members, int(flags[flag])]
        is_significant = _compute_log_probability(is_active, indicators[flag]) < max_log_probability
        if is_significant and _are_exclusive_in_all_rows(sample, candidates):
            members = candidates
            is_active = is_active | indicators[flag]
    return sorted(members) if len(members) > 1 else []


def _compute_log_probability(first: BoolArray, second: BoolArray) -> float:
    """Return the log probability that two independent indicators, in row order, are never active together.

    Adjacent equal rows, such as those of one subject of a panel, count as one.
    """
    codes = first + 2 * second
    counts = np.bincount(codes, minlength=3)
    expected_change_count = len(codes) - counts @ counts / len(codes)
    independent_fraction = min(np.count_nonzero(np.diff(codes)) / expected_change_count, 1)
    return independent_fraction * compute_exclusion_log_probability(counts[1:], len(codes))


def _are_exclusive_in_all_rows(sample: VariableSample, variables: list[int]) -> bool:
    active_counts = np.zeros(sample.columns.row_count, dtype=int)
    for variable in variables:
        active_counts += sample.variables[variable].read_values(sample.columns) > sample.values[variable].min()
    return bool(active_counts.max() <= 1)
