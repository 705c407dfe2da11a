"""The search for two or three variables that determine another, by any function."""

from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.data.dependencies.lookups import (
    count_lookup_exceptions,
    encode_combinations,
    find_first_rows,
    get_max_exception_count,
    has_lookup_evidence,
    is_lookup_table,
)
from effect_widgets.data.dependencies.ties.boundaries import is_determined_by_boundaries
from effect_widgets.data.dependencies.ties.local_fits import (
    MIN_LOCAL_ROWS,
    is_discrete,
    is_piecewise_smooth,
)
from effect_widgets.data.dependencies.ties.single_source import is_lookup_source
from effect_widgets.data.dependencies.ties.tie import VariableSample
from effect_widgets.data.dependencies.ties.z_order import MAX_COORDINATE, find_approximate_neighbors
from effect_widgets.progress import raise_if_cancelled

_BIN_COUNT = 6
_MIN_Z_SCORE = 5.0
_MAX_ASSOCIATED_VARIABLES = 5
_MAX_EXHAUSTIVE_VARIABLES = 5
"""Up to this many variables, all are tried. A sum modulo 7 is associated with neither of its terms."""
_MAX_CORRELATED_TARGETS = 4
_MIN_TARGET_CORRELATION = 0.35
_MAX_SCREEN_ROWS = 800
_MAX_STEP_RATIO = 0.4
"""The screen passes a set if rows that are nearest in it differ in the target by this fraction of chance."""
_BEAM_WIDTH = 2
_MAX_CLASS_COUNT = 6
_MIN_DECISIVE_ROWS = 10
_MIN_CELL_FILL = 0.5
_WORD_BIT_COUNT = 64

type _Bitsets = NDArray[np.uint64]
type _ScoredSet = tuple[float, tuple[int, ...]]
"""The ratio of the target's steps to chance, and the sources."""


def _pack_bins(codes: IntArray, rows: IntArray) -> _Bitsets:
    """Return the set of the ascending ``rows`` in each bin of ``codes``, which has the shape (variables, rows).

    The result has the shape (words, variables * bins). A missing value is in no bin.
    """
    word_count = rows[-1] // _WORD_BIT_COUNT + 1
    padded_codes = np.full((len(codes), word_count * _WORD_BIT_COUNT), _BIN_COUNT, dtype=np.int8)
    padded_codes[:, rows] = codes
    is_in_bin = padded_codes[:, None] == np.arange(_BIN_COUNT, dtype=np.int8)[:, None]
    return np.packbits(is_in_bin).view(np.uint64).reshape(-1, word_count).T.copy()


class MultiSourceSearch:
    """A beam search on ``sample``, guided by association. Its results are cached for each target."""

    def __init__(self, sample: VariableSample) -> None:
        self._sample = sample
        self._is_eligible = np.array([not variable.is_source_only for variable in sample.variables])
        self._is_eligible &= sample.rounding.distinct_counts > 1
        self._best_pairs: dict[int, list[_ScoredSet]] = {}
        self._best_triples: dict[int, list[_ScoredSet]] = {}
        self._confirmations: dict[tuple[tuple[int, ...], int], bool] = {}
        self._related: dict[int, list[int]] = {}
        self._lookup_sources: dict[int, bool] = {}

    def find_tied_variables(self, variable: int) -> list[int] | None:
        """Return the sources and then the target of a dependency that includes ``variable``, or None."""
        if not self._is_eligible[variable] or len(self._sample.row_indices) < MIN_LOCAL_ROWS:
            return None
        for target in dict.fromkeys([variable, *self._list_related(variable), *self._correlated_targets]):
            if sources := self._find_sources(target, variable):
                return [*sources, target]
        return None

    @cached_property
    def _bin_codes(self) -> IntArray:
        """The bin of each value, with a last bin for missing values."""
        codes = np.minimum(self._sample.ranks * _BIN_COUNT, _BIN_COUNT - 1)
        return np.nan_to_num(codes, nan=_BIN_COUNT).astype(np.int8)

    @cached_property
    def _coordinates(self) -> IntArray:
        """The ranks as integers up to ``MAX_COORDINATE``. Those of missing values are never read."""
        return np.fmax(self._sample.ranks * MAX_COORDINATE, 0).astype(np.int16)

    @cached_property
    def _bin_bitsets(self) -> _Bitsets:
        return _pack_bins(self._bin_codes, np.arange(len(self._sample.row_indices)))

    @cached_property
    def _correlated_targets(self) -> list[int]:
        """The variables most correlated with another. A weak source of theirs, or a switch, shows no association."""
        eligible = np.flatnonzero(self._is_eligible)
        if len(eligible) < 3:
            return []
        ranks = np.nan_to_num(self._sample.ranks[eligible, :_MAX_SCREEN_ROWS], nan=0.5)
        with np.errstate(all="ignore"):
            correlations = np.nan_to_num(np.abs(np.corrcoef(ranks)) - np.eye(len(ranks))).max(axis=1)
        strongest = np.argsort(-correlations, kind="stable")[:_MAX_CORRELATED_TARGETS]
        return eligible[strongest[correlations[strongest] > _MIN_TARGET_CORRELATION]].tolist()

    def _list_related(self, variable: int) -> list[int]:
        if self._is_eligible.sum() <= _MAX_EXHAUSTIVE_VARIABLES:
            return [other for other in np.flatnonzero(self._is_eligible).tolist() if other != variable]
        if variable not in self._related:
            rows = np.arange(len(self._sample.row_indices))
            associated = self._list_associated(self._bin_codes[variable], rows, [variable])
            self._related[variable] = associated[:_MAX_ASSOCIATED_VARIABLES]
        return self._related[variable]

    def _list_associated(self, codes: IntArray, rows: IntArray, excluded: list[int]) -> list[int]:
        """Return the variables that a chi-squared test associates with the bin ``codes`` of ``rows``, best first."""
        bitsets = _pack_bins(codes[None], rows)
        intersections = self._bin_bitsets[: len(bitsets), None] & bitsets[:, :, None]
        counts = np.bitwise_count(intersections).sum(axis=0, dtype=np.uint16).astype(int)
        counts = counts.reshape(_BIN_COUNT, -1, _BIN_COUNT).transpose(1, 2, 0).copy()
        row_sums = counts.sum(axis=2, keepdims=True)
        column_sums = counts.sum(axis=1, keepdims=True)
        expected = row_sums * column_sums / row_sums.sum(axis=1, keepdims=True).clip(1)
        statistics = np.sum((counts - expected) ** 2 / expected.clip(1), axis=(1, 2))
        freedoms = (np.count_nonzero(row_sums, axis=(1, 2)) - 1) * (np.count_nonzero(column_sums, axis=(1, 2)) - 1)
        z_scores = (statistics - freedoms) / np.sqrt(2 * freedoms.clip(1)) * self._is_eligible
        z_scores[excluded] = 0
        order = np.argsort(-z_scores, kind="stable")
        return order[z_scores[order] > _MIN_Z_SCORE].tolist()

    def _find_sources(self, target: int, variable: int) -> tuple[int, ...] | None:
        """Return a smallest set that determines ``target``. Sets are costly to confirm, so each needs ``variable``."""
        pairs = self._get_best_pairs(target)
        if sources := self._confirm_first(pairs, target, variable):
            return sources
        sources = self._confirm_first(self._get_best_triples(target), target, variable)
        if sources and not self._confirm_first(pairs, target, target):
            return sources
        return None

    def _get_best_pairs(self, target: int) -> list[_ScoredSet]:
        if target not in self._best_pairs:
            related = self._list_related(target)
            pairs: list[tuple[int, ...]] = list(combinations(related, 2))
            if related:
                pairs += self._extend_by_residual((related[0],), target)
            self._best_pairs[target] = self._rank_source_sets(pairs, target)
        return self._best_pairs[target]

    def _get_best_triples(self, target: int) -> list[_ScoredSet]:
        if target not in self._best_triples:
            triples = []
            for _, pair in self._get_best_pairs(target):
                triples += [(*pair, other) for other in self._list_related(target) if other not in pair]
                triples += self._extend_by_residual(pair, target)
            self._best_triples[target] = self._rank_source_sets(triples, target)
        return self._best_triples[target]

    def _find_complete_rows(self, variables: list[int]) -> IntArray:
        row_count = len(self._sample.row_indices)
        incomplete_variables = [index for index in variables if self._sample.present_counts[index] < row_count]
        if not incomplete_variables:
            return np.arange(row_count)
        return np.flatnonzero(~self._sample.is_missing[incomplete_variables].any(axis=0))

    def _compute_neighbor_steps(
        self, sources: tuple[int, ...], target: int, neighbor_count: int
    ) -> tuple[IntArray, FloatArray]:
        """Return some rows, and the differences of the target's rank from that in near rows, as (neighbors, rows)."""
        raise_if_cancelled()
        rows = self._find_complete_rows([*sources, target])[:_MAX_SCREEN_ROWS]
        if len(rows) < MIN_LOCAL_ROWS:
            return rows[:0], np.empty((neighbor_count, 0))
        discrete = [source for source in sources if is_discrete(self._sample, source)]
        continuous = [source for source in sources if source not in discrete]
        coordinates = self._coordinates[discrete + continuous].take(rows, axis=1).astype(np.int64)
        neighbors = find_approximate_neighbors(
            coordinates[: len(discrete)], coordinates[len(discrete) :], neighbor_count
        )
        ranks = self._sample.ranks[target].take(rows)
        return rows, ranks - ranks.take(neighbors)

    def _extend_by_residual(self, sources: tuple[int, ...], target: int) -> list[tuple[int, ...]]:
        """Extend ``sources`` by each of the variables that best explain what they leave of ``target``."""
        rows, steps = self._compute_neighbor_steps(sources, target, 2)
        if not len(rows):
            return []
        residuals = [steps.mean(axis=0)]
        if len(sources) == 2:  # A third source that selects one of the two shows only in the residual's direction.
            first_ranks, second_ranks = self._sample.ranks[list(sources)][:, rows]
            residuals.append(residuals[0] * (first_ranks - second_ranks))
        others = []
        for values in residuals:
            edges = np.sort(values)[np.arange(1, _BIN_COUNT) * (len(values) - 1) // _BIN_COUNT]
            codes = edges.searchsorted(values)
            others += self._list_associated(codes, rows, [*sources, target])[:_BEAM_WIDTH]
        return [(*sources, other) for other in others]

    def _rank_source_sets(self, source_sets: list[tuple[int, ...]], target: int) -> list[_ScoredSet]:
        """Return the best of ``source_sets``, in order."""
        scored_sets = []
        for sources in {tuple(sorted(sources)) for sources in source_sets}:
            steps = self._compute_neighbor_steps(sources, target, 1)[1]
            if steps.size and self._sample.baseline_steps[target] > 0:
                scored_sets.append((float(np.abs(steps).mean() / self._sample.baseline_steps[target]), sources))
        return sorted(scored_sets)[:_BEAM_WIDTH]

    def _confirm_first(self, scored_sets: list[_ScoredSet], target: int, variable: int) -> tuple[int, ...] | None:
        """Return the first of ``scored_sets`` that determines ``target``, in a dependency that has ``variable``."""
        for ratio, sources in scored_sets:
            if ratio > _MAX_STEP_RATIO or variable not in (*sources, target):
                continue
            if (sources, target) not in self._confirmations:
                self._confirmations[sources, target] = self._is_determined(list(sources), target)
            if self._confirmations[sources, target]:
                return sources
        return None

    def _is_determined(self, sources: list[int], target: int) -> bool:
        raise_if_cancelled()
        sample = self._sample
        rows = self._find_complete_rows([*sources, target])
        source_ranks = sample.dense_ranks[sources].take(rows, axis=1).astype(np.int64)
        cell_codes = pd.factorize(len(sample.row_indices) ** np.arange(len(sources)) @ source_ranks)[0]
        y = sample.values[target, rows]
        if all(map(self._is_lookup_source, sources)) and has_lookup_evidence(cell_codes, y):
            return self._is_lookup(sources, target, rows)
        # Rows with equal sources, such as those of one subject, are one point of the function.
        first_rows = find_first_rows(cell_codes)
        tolerances = sample.select_columns([target]).tolerances[0, rows]
        conflict_count = np.sum(np.abs(y - y[first_rows][cell_codes]) > 2 * tolerances)
        if conflict_count > get_max_exception_count(len(rows)) or len(first_rows) < MIN_LOCAL_ROWS:
            return False
        if sample.rounding.distinct_counts[target] <= _MAX_CLASS_COUNT:
            if any(sample.is_row_number(source) for source in sources):
                return False
            return is_determined_by_boundaries(sample, sources, target, rows[first_rows])
        if sample.variables[target].is_nominal:
            return False
        return is_piecewise_smooth(sample, sources, target, rows[first_rows])

    def _is_lookup_source(self, source: int) -> bool:
        if source not in self._lookup_sources:
            self._lookup_sources[source] = is_lookup_source(self._sample, source)
        return self._lookup_sources[source]

    def _is_lookup(self, sources: list[int], target: int, rows: IntArray) -> bool:
        """Return whether each combination of the codes ``sources`` has one target in all rows, and each is needed."""
        sample = self._sample
        values = sample.values[[*sources, target]][:, rows]
        # Attributes that fill few of their combinations identify subjects between them.
        cell_count = encode_combinations(values[:-1]).max() + 1
        if cell_count < _MIN_CELL_FILL * np.prod(sample.rounding.distinct_counts[sources]):
            return False
        if not is_lookup_table(values):
            return False
        for subset in combinations(range(len(sources)), len(sources) - 1):
            exception_count = count_lookup_exceptions(encode_combinations(values[list(subset)]), values[-1])
            if exception_count < _MIN_DECISIVE_ROWS + 4 * get_max_exception_count(len(rows)):
                return False
        values = np.array([sample.variables[index].read_values(sample.columns) for index in (*sources, target)])
        return is_lookup_table(values[:, np.isfinite(values).all(axis=0)])
