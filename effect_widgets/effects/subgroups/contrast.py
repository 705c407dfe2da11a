"""Rules that distinguish selected rows from the other rows, computed from the data alone."""

import numpy as np
import pandas as pd

from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.data.tables.segment import Segment
from effect_widgets.effects.subgroups.rules import format_rule
from effect_widgets.effects.subgroups.splitting import MAX_SPLIT_SEARCH_ROWS, SplitTargets, Splitter

MAX_CONTRAST_RULES = 4
_MIN_FRACTION_DIFFERENCE = 0.1


def compute_contrast(segment: Segment, selected_indices: IntArray) -> pd.DataFrame:
    """Return the table of ``Explainer.contrast``. Its ``attrs`` count the compared rows on each side.

    Only rows of ``segment`` with a positive weight are compared.
    """
    row_indices = segment.row_indices
    row_indices = row_indices[segment.table.get_row_weights(row_indices) > 0]
    inside_count = int(np.isin(row_indices, selected_indices).sum())
    frame = pd.DataFrame(find_contrast_rules(segment, selected_indices), columns=["rule", "inside", "outside"])
    frame.attrs.update(n_inside=inside_count, n_outside=len(row_indices) - inside_count)
    return frame


def find_contrast_rules(segment: Segment, selected_indices: IntArray) -> list[tuple[str, float, float]]:
    """Find the rules, at most one per feature, that best separate ``selected_indices`` from the rest of ``segment``.

    Each item holds a rule and the weighted fractions of the selected and of the other rows that satisfy it. The
    largest difference comes first.
    """
    table = segment.table
    row_indices = segment.row_indices
    selection_mask = np.zeros(table.n_rows, dtype=bool)
    selection_mask[selected_indices] = True
    targets = _sample_balanced_targets(segment, selection_mask)
    if targets is None:
        return []
    weights = table.get_row_weights(row_indices)
    is_selected = selection_mask[row_indices]
    contrasts = []
    for split in Splitter(targets, len(table.features)).find_splits(table.features, MAX_CONTRAST_RULES):
        rule_mask = split.compute_row_mask(row_indices)
        selected_fraction = float(np.average(rule_mask[is_selected], weights=weights[is_selected]))
        other_fraction = float(np.average(rule_mask[~is_selected], weights=weights[~is_selected]))
        if selected_fraction < other_fraction:
            rule_mask = ~rule_mask
            selected_fraction = 1 - selected_fraction
            other_fraction = 1 - other_fraction
        if selected_fraction - other_fraction > _MIN_FRACTION_DIFFERENCE:
            values = split.feature.encoded_values[row_indices]
            rule = format_rule(split.feature, values[rule_mask], values[~rule_mask])
            contrasts.append((rule, selected_fraction, other_fraction))
    return sorted(contrasts, key=lambda contrast: contrast[2] - contrast[1])


def _sample_balanced_targets(segment: Segment, selection_mask: BoolArray) -> SplitTargets | None:
    """Return a sample whose target is 1 for selected rows and 0 for others, or None if either class has no weight.

    The classes are sampled separately and get equal total weight, so that a small selection is not outweighed.
    """
    table = segment.table
    candidate_indices = segment.shuffled_row_indices[table.get_row_weights(segment.shuffled_row_indices) > 0]
    is_selected = selection_mask[candidate_indices]
    class_samples = [candidate_indices[mask][:MAX_SPLIT_SEARCH_ROWS] for mask in (is_selected, ~is_selected)]
    if not all(map(len, class_samples)):
        return None
    row_indices = np.concatenate(class_samples)
    balanced_weights = [weights / weights.sum() for weights in map(table.get_row_weights, class_samples)]
    return SplitTargets(row_indices, selection_mask[row_indices][None].astype(float), np.concatenate(balanced_weights))
