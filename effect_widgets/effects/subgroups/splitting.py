"""Statistically significant binary splits of rows by one feature: at a threshold, by intervals or into two sets.

Regions, color groups and contrast rules all use this search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.data.features.feature import MAX_DISPLAYED_CATEGORIES, Feature
from effect_widgets.data.features.grids import build_spaced_grid
from effect_widgets.effects.subgroups.groups import FeatureGroups, group_by_feature
from effect_widgets.progress import raise_if_cancelled

MAX_SPLIT_SEARCH_ROWS = 10_000
MAX_SPLIT_BINS = 32
"""A numeric feature with at most this many values can be split by two intervals. Any other is searched in bins."""
FALSE_POSITIVE_RATE = 0.01
"""The allowed probability that a search over all features finds a split in pure noise."""
_MIN_RELATIVE_IMPROVEMENT = 0.1
"""The extra gain that a more complex rule needs, relative to the simpler rule's gain or residual, if that is less."""
_EXTRA_REFINED_SPLITS = 2
"""The number of splits that are refined beyond those requested, because refinement may change their order."""
_MIN_SET_SPLIT_GROUPS = 4
_RELATIVE_TILTS = np.array([0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1, 1.5, 3, 10])
"""The exponential tilts over which a Chernoff bound is optimized, as multiples of the optimum for Gaussian values."""
_GAUSSIAN_TILT = np.ones(1)
_START = 0
_STOP = 1


@dataclass(frozen=True, eq=False)
class SplitTargets:
    """Weighted rows, with the values whose variance within each side a split minimizes."""

    row_indices: IntArray
    values: FloatArray
    """An array of shape (components, rows)."""
    weights: FloatArray

    def __getitem__(self, selection: IntArray | BoolArray) -> "SplitTargets":
        return SplitTargets(self.row_indices[selection], self.values[:, selection], self.weights[selection])

    def compute_group_sums(self, codes: IntArray, group_count: int) -> tuple[FloatArray, FloatArray]:
        """Return each group's weight, and its weighted sum of deviations from the mean, as (groups, components)."""
        group_weights = np.bincount(codes, self.weights, group_count).astype(float)
        sums = np.array([np.bincount(codes, component, group_count) for component in self._weighted_values]).T
        return group_weights, sums - sums.sum(axis=0) * group_weights[:, None] / group_weights.sum()

    def compute_between_sum_of_squares(self, codes: IntArray) -> float:
        """Return the weighted sum of squares between the groups that ``codes`` defines."""
        group_weights, deviation_sums = self.compute_group_sums(codes, codes.max() + 1)
        has_weight = group_weights > 0
        return float(((deviation_sums[has_weight] ** 2).sum(axis=1) / group_weights[has_weight]).sum())

    @cached_property
    def _weighted_values(self) -> FloatArray:
        return np.ascontiguousarray(self.values * self.weights)

    @cached_property
    def centered_values(self) -> FloatArray:
        """``values`` minus each component's unweighted mean."""
        return self.values - self.values.mean(axis=1, keepdims=True)

    @cached_property
    def total_sum_of_squares(self) -> float:
        """The weighted sum of squared deviations from the mean, over all components."""
        deviations = self.values - (self.values @ self.weights / self.weights.sum())[:, None]
        return float(((deviations**2) @ self.weights).sum())

    @cached_property
    def effective_sample_size(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))


@dataclass(frozen=True, eq=False)
class Split:
    """A division of a feature's ``groups`` into those in ``group_mask`` and the rest."""

    groups: FeatureGroups
    group_mask: BoolArray
    gain: float
    """The sum of squares that the split explains."""
    log_candidate_count: float
    """The logarithm of the number of candidates from which the split was selected."""

    @property
    def feature(self) -> Feature:
        return self.groups.feature

    def compute_row_mask(self, row_indices: IntArray) -> BoolArray:
        """Return whether each row belongs to a group in ``group_mask``."""
        return self.group_mask[self.groups.assign_group_codes(row_indices)]


class _CandidateFamily(NamedTuple):
    """Candidate splits of one form, such as thresholds."""

    indicators: FloatArray
    """An array of shape (candidates, groups), with 1 for the groups on one side."""
    log_candidate_count: float


def supports_interval_pairs(feature: Feature) -> bool:
    """Return whether ``feature`` is numeric with few values, such as the hours of a day."""
    return not feature.encoding.is_categorical and len(build_spaced_grid(feature, MAX_SPLIT_BINS + 1)) <= MAX_SPLIT_BINS


def build_split_groups(feature: Feature, row_indices: IntArray) -> FeatureGroups:
    """Return the groups over which the coarse search for a split runs."""
    if feature.encoding.is_categorical:
        max_values = MAX_DISPLAYED_CATEGORIES
    else:
        max_values = MAX_SPLIT_BINS
    return group_by_feature(feature, row_indices, max_values, MAX_SPLIT_BINS)


class Splitter:
    """A search for splits of ``targets`` in which each side has a weight of at least ``min_side_weight``.

    ``feature_count`` is the number of features in the whole search, for the multiple-testing correction.
    """

    def __init__(self, targets: SplitTargets, feature_count: int, min_side_weight: float = 0.0) -> None:
        self.targets = targets
        self._min_side_weight = max(min_side_weight, 1e-9 * targets.weights.sum())
        if len(targets.row_indices):
            self._total_sum_of_squares = targets.total_sum_of_squares
        else:
            self._total_sum_of_squares = 0.0
        # Each additional component is one more degree of freedom for a spurious split.
        component_penalty = (len(targets.values) - 1) / 2
        self._min_evidence = np.log(2 * max(feature_count, 1) / FALSE_POSITIVE_RATE) + component_penalty

    def find_splits(self, features: list[Feature], max_count: int = 1) -> list[Split]:
        """Return up to ``max_count`` significant splits, at most one per feature, strongest first."""
        if self._total_sum_of_squares <= 1e-12:
            return []
        coarse_splits = [split for split in map(self._find_coarse_split, features) if split is not None]
        penalty_weight = 2 * self._total_sum_of_squares / self.targets.effective_sample_size

        def compute_penalized_loss(split: Split) -> float:
            return penalty_weight * split.log_candidate_count - split.gain

        coarse_splits.sort(key=compute_penalized_loss)
        refined_splits = [self._refine_split(split) for split in coarse_splits[: max_count + _EXTRA_REFINED_SPLITS]]
        refined_splits.sort(key=compute_penalized_loss)
        return list(islice(filter(self._is_significant, refined_splits), max_count))

    def _compute_gains(self, side_weights: FloatArray, deviation_sums: FloatArray) -> FloatArray:
        """Return each candidate's gain, or 0 if a side is too light. ``deviation_sums`` is (candidates, components)."""
        return self._compute_gains_from_norms(side_weights, (deviation_sums**2).sum(axis=1))

    def _compute_gains_from_norms(self, side_weights: FloatArray, squared_norms: FloatArray) -> FloatArray:
        other_weights = self.targets.weights.sum() - side_weights
        is_allowed = np.minimum(side_weights, other_weights) >= self._min_side_weight
        denominators = np.where(is_allowed, side_weights * other_weights, 1)
        return np.where(is_allowed, squared_norms * (side_weights + other_weights) / denominators, 0)

    def _find_coarse_split(self, feature: Feature) -> Split | None:
        raise_if_cancelled()
        groups = build_split_groups(feature, self.targets.row_indices)
        group_weights, deviation_sums = self.targets.compute_group_sums(groups.group_codes, groups.group_count)
        families = _list_candidate_families(groups, group_weights, deviation_sums)
        if supports_interval_pairs(feature) and groups.bins.bin_count >= _MIN_SET_SPLIT_GROUPS:
            families.append(self._find_best_interval_pair(group_weights, deviation_sums))
        best_split = None
        for indicators, log_candidate_count in families:
            gains = self._compute_gains(indicators @ group_weights, indicators @ deviation_sums)
            split = Split(groups, indicators[gains.argmax()] > 0, float(gains.max()), log_candidate_count)
            if split.gain > 0 and (best_split is None or self._is_clear_improvement(split, best_split)):
                best_split = split
        return best_split

    def _find_best_interval_pair(self, group_weights: FloatArray, deviation_sums: FloatArray) -> _CandidateFamily:
        """Return the best union of two separate intervals of bins, with or without the missing values."""
        intervals, first, second = _list_interval_pairs(len(group_weights) - 2)
        missing_indicators = np.eye(len(group_weights))[-1]
        best_pairs = []
        for includes_missing in range(1 + bool(group_weights[-1])):
            # Each of the two intervals takes half of the missing values.
            indicators = intervals + includes_missing * missing_indicators / 2
            weights = indicators @ group_weights
            sums = indicators @ deviation_sums
            # There are many more pairs than intervals, so the norms come from the intervals' inner products.
            products = sums @ sums.T
            norms = products.diagonal()
            squared_norms = norms[first] + norms[second] + 2 * products[first, second]
            best = self._compute_gains_from_norms(weights[first] + weights[second], squared_norms).argmax()
            best_pairs.append(indicators[first[best]] + indicators[second[best]])
        return _CandidateFamily(np.array(best_pairs), float(np.log(len(first) * len(best_pairs))))

    def _is_clear_improvement(self, complex_split: Split, simple_split: Split) -> bool:
        """Return whether ``complex_split`` explains materially more, and more than its extra candidates would."""
        total = self._total_sum_of_squares
        improvement = complex_split.gain - simple_split.gain
        min_improvement = _MIN_RELATIVE_IMPROVEMENT * min(simple_split.gain, total - simple_split.gain)
        if improvement <= max(min_improvement, 1e-9 * total):
            return False
        residual = total - complex_split.gain
        penalty = complex_split.log_candidate_count - simple_split.log_candidate_count + 2
        return improvement * self.targets.effective_sample_size > 2 * residual * penalty

    def _refine_split(self, split: Split) -> Split:
        """Move the endpoints of an interval of bins to the best of all distinct values."""
        coarse_bins = split.groups.bins
        selected_bins = np.flatnonzero(split.group_mask[:-2])
        if not coarse_bins.has_intervals or not len(selected_bins):
            return split
        row_indices = self.targets.row_indices
        groups = group_by_feature(split.feature, row_indices, len(row_indices), MAX_SPLIT_BINS)
        optimizer = _EndpointOptimizer(self.targets, groups, self._compute_gains)
        bin_of_value = coarse_bins.find_bin_indices(groups.bins.nodes)
        start, stop = np.searchsorted(bin_of_value, [selected_bins[0], selected_bins[-1] + 1]).tolist()
        includes_missing = bool(split.group_mask[-1])
        if start:
            endpoint_order = (_STOP, _START, _STOP, _START)
            return optimizer.optimize_interval(start, stop, includes_missing, endpoint_order, split.log_candidate_count)
        threshold_split = optimizer.optimize_interval(0, stop, includes_missing, (_STOP,), split.log_candidate_count)
        # A second endpoint may lie inside the first or the last bin.
        log_interval_count = 2 * float(np.log(MAX_SPLIT_BINS))
        lower_split = optimizer.optimize_interval(0, stop, includes_missing, (_STOP, _START), log_interval_count)
        upper_split = optimizer.optimize_interval(
            stop, groups.bins.bin_count, not includes_missing, (_START, _STOP), log_interval_count
        )
        interval_split = max(lower_split, upper_split, key=lambda candidate: candidate.gain)
        if self._is_clear_improvement(interval_split, threshold_split):
            return interval_split
        return threshold_split

    def _is_significant(self, split: Split) -> bool:
        """Test ``split`` with Chernoff's bound on the probability that random sides have means as extreme.

        Unlike a t-test, the bound holds with outliers and with very small sides.
        """
        side_mask = split.group_mask[split.groups.group_codes]
        if side_mask.all() or not side_mask.any():
            return False
        centered_values = self.targets.centered_values
        projections = (centered_values @ side_mask) @ centered_values
        if not projections.any():
            return False
        projections /= projections.std()
        min_evidence = self._min_evidence + split.log_candidate_count
        # Every tilt gives a valid bound, and for most significant splits the first set suffices.
        return any(
            _compute_evidence(projections, side_mask, tilts) + _compute_evidence(-projections, ~side_mask, tilts)
            > min_evidence
            for tilts in (_GAUSSIAN_TILT, _RELATIVE_TILTS)
        )


class _EndpointOptimizer:
    """Coordinate ascent on the endpoints of an interval of ``groups``, which has one bin per distinct value."""

    def __init__(
        self,
        targets: SplitTargets,
        groups: FeatureGroups,
        compute_gains: Callable[[FloatArray, FloatArray], FloatArray],
    ) -> None:
        self._groups = groups
        self._compute_gains = compute_gains
        # Column 0 holds the weights, and the other columns hold the deviation sums.
        group_sums = np.column_stack(targets.compute_group_sums(groups.group_codes, groups.group_count))
        self._missing_sums = group_sums[-1]
        self._prefix_sums = np.vstack([0 * group_sums[0], np.cumsum(group_sums[: groups.bins.bin_count], axis=0)])

    def optimize_interval(
        self, start: int, stop: int, includes_missing: bool, endpoint_order: tuple[int, ...], log_candidate_count: float
    ) -> Split:
        """Return the split for the bins ``start:stop``, after optimizing each of ``endpoint_order`` in turn."""
        prefix_sums = self._prefix_sums
        indices = np.arange(len(prefix_sums))
        for endpoint in endpoint_order:
            if endpoint == _STOP:
                gains = self._score_intervals(prefix_sums - prefix_sums[start], includes_missing) * (indices > start)
                stop = int(gains.argmax())
            else:
                gains = self._score_intervals(prefix_sums[stop] - prefix_sums, includes_missing) * (indices < stop)
                start = int(gains.argmax())
        group_mask = np.r_[(indices >= start) & (indices < stop), includes_missing]
        return Split(self._groups, group_mask, float(gains.max()), log_candidate_count)

    def _score_intervals(self, interval_sums: FloatArray, includes_missing: bool) -> FloatArray:
        side_sums = interval_sums + includes_missing * self._missing_sums
        return self._compute_gains(side_sums[:, 0], side_sums[:, 1:])


def _compute_evidence(z_scores: FloatArray, side_mask: BoolArray, relative_tilts: FloatArray) -> float:
    """Return minus the log of Chernoff's bound on as many random ``z_scores`` reaching the mean in ``side_mask``."""
    mean = z_scores[side_mask].mean()
    tilts = mean * relative_tilts
    maximum = z_scores.max()  # Subtracted to prevent overflow.
    log_moments = np.log(np.exp(tilts[:, None] * (z_scores - maximum)).mean(axis=1))
    return float(side_mask.sum() * (tilts * (mean - maximum) - log_moments).max())


@cache
def _build_interval_indicators(bin_count: int, is_interior: bool) -> FloatArray:
    """Return indicators of shape (candidates, groups) for intervals of bins, without and then with missing values.

    The intervals exclude the first and last bins if ``is_interior``, and otherwise start at the first bin.
    """
    if is_interior:
        intervals = [(start, stop) for start in range(1, bin_count) for stop in range(start + 1, bin_count)]
    else:
        intervals = [(0, stop) for stop in range(1, bin_count + 1)]
    group_count = bin_count + 2
    indicators = np.zeros((2, len(intervals), group_count))
    for index, (start, stop) in enumerate(intervals):
        indicators[:, index, start:stop] = 1
    indicators[1, :, -1] = 1
    return indicators.reshape(-1, group_count)


@cache
def _list_interval_pairs(bin_count: int) -> tuple[FloatArray, IntArray, IntArray]:
    """Return the indicators of all intervals of bins, and the two indices of each pair that has a bin between them."""
    starts, stops = np.triu_indices(bin_count + 1, k=1)
    group_indices = np.arange(bin_count + 2)
    indicators = (starts[:, None] <= group_indices) & (group_indices < stops[:, None])
    first_indices, second_indices = np.nonzero(stops[:, None] < starts)
    return indicators.astype(float), first_indices, second_indices


def _list_candidate_families(
    groups: FeatureGroups, group_weights: FloatArray, deviation_sums: FloatArray
) -> list[_CandidateFamily]:
    """Return the families of candidate splits of ``groups``, from the simplest rule to the most complex."""
    bin_count = groups.bins.bin_count
    nonempty_codes = np.flatnonzero(group_weights)
    if groups.feature.encoding.is_ordered and bin_count <= MAX_SPLIT_BINS + 1:
        indicator_arrays = [_build_interval_indicators(bin_count, is_interior=False)]
        if bin_count > 2:
            indicator_arrays.append(_build_interval_indicators(bin_count, is_interior=True))
    else:
        indicator_arrays = [np.eye(groups.group_count)[nonempty_codes]]
    families = [_CandidateFamily(indicators, float(np.log(len(indicators)))) for indicators in indicator_arrays]
    if not groups.feature.encoding.is_categorical or len(nonempty_codes) < _MIN_SET_SPLIT_GROUPS:
        return families
    # The best two sets are a prefix and a suffix of the groups, sorted by their means along the principal axis.
    means = deviation_sums[nonempty_codes] / group_weights[nonempty_codes, None]
    principal_axis = np.linalg.svd(means * np.sqrt(group_weights[nonempty_codes, None]), full_matrices=False)[2][0]
    sorted_codes = nonempty_codes[np.argsort(means @ principal_axis)]
    prefix_indicators = np.cumsum(np.eye(groups.group_count)[sorted_codes], axis=0)
    log_subset_count = (len(nonempty_codes) - 1) * float(np.log(2))
    return [*families, _CandidateFamily(prefix_indicators, log_subset_count)]
