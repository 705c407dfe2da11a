"""Regions in which a feature's ICE curves have similar shapes: defined by short rules, or else by clustering."""

from typing import NamedTuple

import numpy as np

from effect_widgets._typing import BoolArray, IntArray
from effect_widgets.data.features.feature import Feature
from effect_widgets.effects.context import MAX_RESULT_VALUES, EffectContext
from effect_widgets.effects.curves.ice import FeatureSweep, build_pdp_curve, create_running_mean, iter_ice_blocks
from effect_widgets.effects.statistics import RunningMean, RunningRatio
from effect_widgets.effects.subgroups.disagreement import (
    compute_explained_fraction,
    compute_shape_components,
    sample_split_targets,
)
from effect_widgets.effects.subgroups.rules import Condition, build_condition, has_short_rule, join_rules
from effect_widgets.effects.subgroups.splitting import Split, SplitTargets, Splitter
from effect_widgets.progress import raise_if_cancelled
from effect_widgets.results import Region
from effect_widgets.validation import validate_size

MAX_REGIONS = 4
# The fractions of the total shape variance that the first split, each second split, and a clustering must explain.
MIN_FIRST_SPLIT_GAIN = 0.15
MIN_SECOND_SPLIT_GAIN = 0.05
_MIN_CLUSTERING_GAIN = 0.5
MIN_REGION_FRACTION = 0.03
_MIN_REGION_ROWS = 5
_MAX_CLUSTERING_ROWS = 2_000


class RowPartition(NamedTuple):
    """A group code for each row, and a rule for each code. A row whose code has no rule is in no group."""

    group_codes: IntArray
    rules: list[str]
    region_indices: tuple[int, ...] = ()
    """The ``Region.index`` of each code. If empty, it is the code itself."""
    ordered_group_count: int = 0
    """The number of leading groups that are ascending intervals of one feature, or 0."""


def build_regions(context: EffectContext, sweep: FeatureSweep, partition: RowPartition) -> list[Region]:
    """Build a Region for each group of ``partition`` that has a positive weight."""
    if not partition.rules:
        return []
    # Each region holds a mask over the table and a curve.
    value_count = len(partition.rules) * max(context.table.n_rows, len(sweep.grid))
    validate_size(value_count, MAX_RESULT_VALUES, "The groups in by", "values", "Pass fewer groups.")
    group_contexts = {}
    for code in range(len(partition.rules)):
        group_context = context.with_rows(context.row_indices[partition.group_codes == code])
        if group_context.weights.values.any():
            group_contexts[code] = group_context
    regions = []
    with np.errstate(invalid="ignore"):
        group_means = _average_curves_by_group(context, sweep, partition, group_contexts)
        for code, group_context in group_contexts.items():
            row_mask = np.zeros(context.table.n_rows, dtype=bool)
            row_mask[group_context.row_indices] = True
            curve = build_pdp_curve(group_context, sweep, group_means[code])
            if partition.region_indices:
                region_index = partition.region_indices[code]
            else:
                region_index = code
            regions.append(Region(partition.rules[code], row_mask, curve, region_index, partition.ordered_group_count))
    return regions


def _average_curves_by_group(
    context: EffectContext, sweep: FeatureSweep, partition: RowPartition, group_contexts: dict[int, EffectContext]
) -> dict[int, RunningMean | RunningRatio]:
    """Average the curves of each group, with the weights of its own context, which has its own blocks of time."""
    group_means = {code: create_running_mean(sweep) for code in group_contexts}
    added_row_counts = dict.fromkeys(group_contexts, 0)
    for block_rows, block in iter_ice_blocks(context, sweep):
        block_codes = partition.group_codes[block_rows]
        for code in group_contexts.keys() & np.unique(block_codes).tolist():
            group_block = block[:, block_codes == code]
            start = added_row_counts[code]
            added_row_counts[code] += group_block.shape[1]
            group_means[code].add_block(group_block, group_contexts[code].weights[start : added_row_counts[code]])
    return group_means


def find_region_partition(context: EffectContext, feature: Feature) -> RowPartition:
    """Partition the rows with a tree of depth at most 2, or by clustering if no split explains enough.

    The result has no rules if the ICE curves of ``feature`` are nearly parallel.
    """
    other_features = context.table.list_other_features(feature)
    shapes = compute_shape_components(context, feature)
    if shapes is None:
        return _build_empty_partition(len(context.row_indices))
    tree = _RuleTreeBuilder(context.row_indices, sample_split_targets(context, shapes), other_features)
    partition = tree.build_partition()
    if partition is None:
        return _cluster_shapes(shapes, context.table.random_state)
    return partition


def _build_empty_partition(row_count: int) -> RowPartition:
    return RowPartition(np.zeros(row_count, dtype=int), [])


class _RuleTreeBuilder:
    """A tree that is fitted to ``sample`` and partitions ``row_indices``. A node is a mask over ``row_indices``."""

    def __init__(self, row_indices: IntArray, sample: SplitTargets, features: list[Feature]) -> None:
        self._row_indices = row_indices
        self._sample = sample
        self._features = features

    def build_partition(self) -> RowPartition | None:
        """Return a group for each leaf, or None if the root has no sufficient split."""
        root = np.ones(len(self._row_indices), dtype=bool)
        first_split = self._find_best_split(root, self._features, MIN_FIRST_SPLIT_GAIN)
        if first_split is None:
            return None
        codes = np.zeros(len(self._row_indices), dtype=int)
        rules: list[str] = []
        for child in self._split_node(root, first_split):
            second_split = self._find_second_split(child, first_split.feature)
            if second_split is None:
                leaves = [child]
            else:
                leaves = self._split_node(child, second_split)
            for leaf in leaves:
                codes[leaf] = len(rules)
                if second_split is None or second_split.feature is first_split.feature:
                    rules.append(self._describe_node(leaf, root, first_split.feature).text)
                else:
                    first_condition = self._describe_node(child, root, first_split.feature)
                    second_condition = self._describe_node(leaf, child, second_split.feature)
                    rules.append(join_rules(first_condition, second_condition))
        return RowPartition(codes, rules)

    def _find_second_split(self, node: BoolArray, first_feature: Feature) -> Split | None:
        """Return the best split of ``node``, but not one that leaves more than two intervals of ``first_feature``."""
        split = self._find_best_split(node, self._features, MIN_SECOND_SPLIT_GAIN)
        if split is None or split.feature is not first_feature:
            return split
        values = first_feature.encoded_values[self._row_indices]
        if all(has_short_rule(first_feature, values[leaf], values[~leaf]) for leaf in self._split_node(node, split)):
            return split
        other_features = [feature for feature in self._features if feature is not first_feature]
        return self._find_best_split(node, other_features, MIN_SECOND_SPLIT_GAIN)

    def _find_best_split(self, node: BoolArray, features: list[Feature], min_gain: float) -> Split | None:
        targets = self._sample[node[np.searchsorted(self._row_indices, self._sample.row_indices)]]
        min_side_weight = max(MIN_REGION_FRACTION, _MIN_REGION_ROWS / len(self._sample.row_indices))
        splits = Splitter(targets, len(self._features), min_side_weight).find_splits(features)
        if splits and splits[0].gain >= min_gain:
            return splits[0]
        return None

    def _split_node(self, node: BoolArray, split: Split) -> list[BoolArray]:
        """Return the two children of ``node``. The first contains the lowest value of ``split.feature``."""
        side_mask = split.compute_row_mask(self._row_indices)
        values = split.feature.encoded_values[self._row_indices]
        minimum_index = np.nanargmin(np.where(node, values, np.nan))
        first_child = node & (side_mask == side_mask[minimum_index])
        return [first_child, node & ~first_child]

    def _describe_node(self, node: BoolArray, ancestor: BoolArray, feature: Feature) -> Condition:
        """Return the condition on ``feature`` that separates ``node`` from the other rows of ``ancestor``."""
        inside_values = feature.encoded_values[self._row_indices[node]]
        outside_values = feature.encoded_values[self._row_indices[ancestor & ~node]]
        return build_condition(feature, inside_values, outside_values)


def _cluster_shapes(shapes: SplitTargets, random_state: int) -> RowPartition:
    """Return the smallest k-means clustering that explains enough, heaviest cluster first, or an empty partition."""
    from sklearn.cluster import KMeans

    # The centroids are fitted to a sample, and every row is then assigned to the nearest one.
    candidate_indices = np.flatnonzero(shapes.weights)
    sample_indices = np.random.default_rng(random_state).permutation(candidate_indices)[:_MAX_CLUSTERING_ROWS]
    distinct_count = len(np.unique(shapes.values[0, sample_indices].round(9)))
    max_clusters = min(MAX_REGIONS, distinct_count, len(sample_indices) // _MIN_REGION_ROWS)
    for cluster_count in range(2, max_clusters + 1):
        raise_if_cancelled()
        kmeans = KMeans(cluster_count, n_init=1, tol=1e-2, random_state=random_state)
        kmeans.fit(shapes.values.T[sample_indices], sample_weight=shapes.weights[sample_indices])
        codes = kmeans.predict(shapes.values.T)
        if compute_explained_fraction(shapes, codes) >= _MIN_CLUSTERING_GAIN:
            weight_ranks = np.argsort(np.argsort(-np.bincount(codes, shapes.weights, cluster_count), kind="stable"))
            rules = [f"shape cluster {number} (no simple rule)" for number in range(1, cluster_count + 1)]
            return RowPartition(weight_ranks[codes], rules)
    return _build_empty_partition(len(shapes.weights))
