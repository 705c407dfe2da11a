"""The engine for tree ensembles, which divides a query among threads that run the numba kernel."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.prediction.engines.matrix_engine import MatrixEngine
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor
from effect_widgets.prediction.engines.protocol import Query
from effect_widgets.prediction.engines.trees.forest import Forest
from effect_widgets.prediction.engines.trees.row_cache import RowCache, RowIndexer
from effect_widgets.prediction.engines.trees.traversers import Variants, build_traverser, compute_raw_scores
from effect_widgets.prediction.thread_pool import map_in_threads

_MAX_GRID_POINTS_PER_TASK = 63
"""The bits of a point mask, less one for the unedited row."""
_MAX_ROW_POINTS_PER_TASK = 4
"""The limit if the rows have different points, each of which is then a variant."""
_MAX_VALUES_PER_TASK = 2**21
_MIN_ROWS_PER_TASK = 512
_SECONDS_PER_CELL = 1e-9
_MIN_SECONDS_PER_TASK = 1e-4
_MIN_THREADED_SECONDS = 5e-4
"""The duration of work below which waking a thread costs more than it saves."""
_MIN_ROW_CACHE_BYTES = 2**22


class _Sweep(NamedTuple):
    """The evaluation of the rows ``inputs[:, row_indices]`` with ``swept_columns`` set to points, into ``out``."""

    inputs: np.ndarray
    row_indices: IntArray
    swept_columns: IntArray
    points: np.ndarray
    """Of shape (swept columns, points). With ``point_indices_per_row`` they are prepared inputs, otherwise values."""
    point_indices_per_row: IntArray | None
    out: FloatArray
    reuses_sums: bool = False

    @property
    def has_grid(self) -> bool:
        """Whether all rows have the same points."""
        return self.point_indices_per_row is None and len(self.swept_columns) > 0

    @property
    def adds_unedited_point(self) -> bool:
        """Whether the kernel evaluates the unedited row before the points of ``out``."""
        return self.reuses_sums or self.point_indices_per_row is not None


class _Task(NamedTuple):
    """The part of a sweep that one call of the kernel computes for each group of trees."""

    rows: RowIndexer
    inputs: np.ndarray
    variants: Variants
    row_leaves: IntArray
    out: FloatArray


class TreeEngine(MatrixEngine):
    """An engine that traverses a copy of the model's trees."""

    name = "tree"

    def __init__(self, table_adapter: TableAdapter, steps: list[Estimator], forest: Forest, thread_count: int) -> None:
        if forest.weighted_median:
            output_count = 1
        else:
            output_count = len(forest.base_scores)
        super().__init__(ColumnwisePreprocessor(table_adapter, steps, forest.to_matrix), output_count)
        self.forest = forest
        self.tolerance = forest.tolerance
        self._thread_count = thread_count
        self._traverser = build_traverser(forest)
        self._split_column_indices = np.full(len(self.preprocessor.source_columns), -1)
        """For each matrix column, its index in ``forest.split_columns``, or -1."""
        self._split_column_indices[forest.split_columns] = np.arange(len(forest.split_columns))
        bytes_per_row = self._traverser.input_dtype.itemsize * len(forest.split_columns)
        chunks = self.preprocessor.iter_transformed_chunks(bytes_per_row)
        self._inputs = np.concatenate([self._prepare_inputs(chunk) for chunk in chunks], axis=1)
        # The cache at most doubles the memory of the engine.
        max_bytes = max(forest.nodes.nbytes + self._inputs.nbytes, _MIN_ROW_CACHE_BYTES)
        leaf_count = self._traverser.recorded_leaf_count
        self._row_cache = RowCache(self._inputs.shape[1], len(forest.base_scores), leaf_count, max_bytes)
        mean_depth = math.log2(forest.node_counts.mean() + 1) - 1
        self._tests_per_path = mean_depth * forest.split_counts / max(int(forest.split_counts.sum()), 1)
        """For each split column, an estimate of the mean number of splits on it in a path."""

    def _prepare_inputs(self, table: NativeTable) -> np.ndarray:
        columns = self.forest.split_columns
        return self._traverser.prepare_inputs(self.forest.to_matrix(table).T[columns], np.arange(len(columns)))

    def predict_preprocessed_table(self, table: NativeTable) -> FloatArray:
        """Return predictions of shape (outputs, rows) for ``table``, an input of the pipeline's final estimator."""
        inputs = self._prepare_inputs(table)
        return self._predict_unedited_rows(inputs, np.arange(inputs.shape[1]))[:, 0]

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        swept_columns, points = self._transform_points(query)
        if not len(swept_columns):
            out[...] = self._predict_unedited_rows(self._inputs, row_indices)
            return
        rows = _to_row_indexer(row_indices)
        if query.point_indices_per_row is None and self._has_mostly_overhead(len(row_indices), points.shape[1]):
            out[...] = self._predict_cells_as_rows(row_indices, swept_columns, points).reshape(out.shape)
            return
        if query.point_indices_per_row is None:
            reuses_sums = self._prepare_reuse(swept_columns, row_indices, rows)
        else:
            points = self._traverser.prepare_inputs(points, swept_columns)
            reuses_sums = self._row_cache.has_rows(rows)
        self._run_sweep(
            _Sweep(self._inputs, row_indices, swept_columns, points, query.point_indices_per_row, out, reuses_sums)
        )

    def _transform_points(self, query: Query) -> tuple[IntArray, FloatArray]:
        """Return the split columns that ``query`` overwrites, and their values, of shape (columns, points)."""
        if not query.edits:
            return np.arange(0), np.empty((0, 1))
        matrix_columns, points = self.preprocessor.transform_query_points(query)
        columns = self._split_column_indices[matrix_columns]
        is_used = columns >= 0
        return columns[is_used], points[is_used].astype(float, copy=False)

    def _has_mostly_overhead(self, row_count: int, point_count: int) -> bool:
        """Return whether a sweep over a grid would need many tasks, each with too few rows to be worth a call."""
        seconds_per_task = row_count * _MAX_GRID_POINTS_PER_TASK * self._traverser.seconds_per_row
        return point_count > _MAX_GRID_POINTS_PER_TASK and seconds_per_task < _MIN_SECONDS_PER_TASK

    def _predict_cells_as_rows(self, row_indices: IntArray, swept_columns: IntArray, points: FloatArray) -> FloatArray:
        """Predict a stack of edited copies of the rows, one copy for each point."""
        inputs = np.tile(self._inputs[:, row_indices], points.shape[1])
        inputs[swept_columns] = self._traverser.prepare_inputs(points, swept_columns).repeat(len(row_indices), axis=1)
        return self._predict_unedited_rows(inputs, np.arange(inputs.shape[1]))

    def _prepare_reuse(self, swept_columns: IntArray, row_indices: IntArray, rows: RowIndexer) -> bool:
        """Return whether a sweep over a grid should start from the cached sums, after computing them if that pays."""
        is_repeated = self._row_cache.record_sweep(rows)
        if sum(self._tests_per_path[swept_columns].tolist()) > self._traverser.max_tests_for_reuse:
            return False
        if self._row_cache.has_rows(rows):
            return True
        if is_repeated:
            self._predict_unedited_rows(self._inputs, row_indices)
        return is_repeated

    def _predict_unedited_rows(self, inputs: np.ndarray, row_indices: IntArray) -> FloatArray:
        """Return predictions of shape (outputs, 1, rows)."""
        rows = _to_row_indexer(row_indices)
        if inputs is self._inputs and self._row_cache.has_rows(rows):
            return self._compute_predictions(self._row_cache.sums[:, None, rows].copy())
        out = np.empty((self.output_count, 1, len(row_indices)))
        self._run_sweep(_Sweep(inputs, row_indices, np.arange(0), np.empty((0, 1)), None, out))
        return out

    def _run_sweep(self, sweep: _Sweep) -> None:
        _, point_count, row_count = sweep.out.shape
        points_per_task = _MAX_GRID_POINTS_PER_TASK if sweep.has_grid else _MAX_ROW_POINTS_PER_TASK
        point_slices = _split_range(point_count, points_per_task)
        seconds = row_count * (self._traverser.seconds_per_row * len(point_slices) + _SECONDS_PER_CELL * point_count)
        thread_count = self._thread_count if seconds > _MIN_THREADED_SECONDS else 1
        row_slices = self._split_rows(row_count, min(point_count, points_per_task), thread_count)
        parts = [(rows, points) for rows in row_slices for points in point_slices]
        tree_groups = self._split_trees(len(parts), row_count, thread_count)

        def run_part(part: tuple[slice, slice]) -> None:
            task = self._build_task(sweep, *part)
            self._finish_task(sweep, task, self._compute_differences(sweep, task, tree_groups[0]))

        if len(tree_groups) == 1:
            map_in_threads(run_part, parts, thread_count)
            return
        tasks = [self._build_task(sweep, *part) for part in parts]

        def traverse_group(trees: slice) -> list[IntArray]:
            return [self._compute_differences(sweep, task, trees) for task in tasks]

        first_group, *other_groups = map_in_threads(traverse_group, tree_groups, thread_count)
        for task_index, task in enumerate(tasks):
            differences = first_group[task_index]
            for group in other_groups:
                differences += group[task_index]
            self._finish_task(sweep, task, differences)

    def _split_rows(self, row_count: int, point_count: int, thread_count: int) -> list[slice]:
        """Return slices of about equal length; if the rows suffice, as many for each thread."""
        max_row_count = max(_MAX_VALUES_PER_TASK // (len(self.forest.base_scores) * point_count), _MIN_ROWS_PER_TASK)
        task_count = math.ceil(row_count / min(self._traverser.rows_per_task, max_row_count))
        if row_count >= thread_count * self._traverser.min_rows_per_thread:
            task_count = math.ceil(task_count / thread_count) * thread_count
        return _split_range(row_count, math.ceil(row_count / task_count))

    def _split_trees(self, task_count: int, row_count: int, thread_count: int) -> list[slice]:
        """Return one group of trees per thread if the tasks are too few to occupy the threads, otherwise one group."""
        tree_count = len(self.forest.root_indices)
        has_enough_rows = row_count >= thread_count * self._traverser.min_rows_per_thread
        if has_enough_rows or task_count >= 2 * thread_count or self.forest.weighted_median:
            return [slice(0, tree_count)]
        group_count = min(thread_count, tree_count)
        boundaries = [tree_count * index // group_count for index in range(group_count + 1)]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    def _build_task(self, sweep: _Sweep, row_slice: slice, point_slice: slice) -> _Task:
        out = sweep.out[:, point_slice, row_slice]
        rows = _to_row_indexer(sweep.row_indices[row_slice])
        inputs = sweep.inputs[:, rows]
        column_count = len(inputs)
        swept_count = len(sweep.swept_columns)
        first_point = int(sweep.adds_unedited_point)
        edited_variant_count = 1 if sweep.point_indices_per_row is None else out.shape[1]
        input_indices = np.empty((first_point + edited_variant_count, column_count), dtype=np.int64)
        input_indices[:] = np.arange(column_count)
        grid = np.empty((swept_count * sweep.has_grid, first_point + out.shape[1]))
        if sweep.point_indices_per_row is None:
            grid[:, first_point:] = sweep.points[:, point_slice]
            input_indices[-1, sweep.swept_columns] = np.arange(-1, -1 - swept_count, -1)
        else:
            point_indices = sweep.point_indices_per_row[point_slice, row_slice]
            inputs = np.concatenate([inputs, *(sweep.points.take(indices, axis=1) for indices in point_indices)])
            input_indices[1:, sweep.swept_columns] = np.arange(column_count, len(inputs)).reshape(-1, swept_count)
        if sweep.reuses_sums:
            row_leaves = np.ascontiguousarray(self._row_cache.leaves[:, rows])
        else:
            leaf_count = 0 if sweep.has_grid else self._traverser.recorded_leaf_count
            row_leaves = np.empty((leaf_count, out.shape[2]), dtype=np.uint32)
        variants = Variants(input_indices, sweep.swept_columns, grid, sweep.reuses_sums)
        return _Task(rows, np.ascontiguousarray(inputs), variants, row_leaves, out)

    def _compute_differences(self, sweep: _Sweep, task: _Task, trees: slice) -> IntArray:
        """Return the difference array of ``trees`` for ``task``. It may share memory with ``task.out``."""
        shape = (len(self.forest.base_scores), task.variants.grid.shape[1], task.out.shape[2])
        # Touching new memory can cost as much as the traversal, so the first group sums in place.
        has_contiguous_rows = task.out.strides[2] == task.out.itemsize
        if shape == task.out.shape and has_contiguous_rows and trees.start == 0:
            differences = task.out.view(np.int64)
        else:
            differences = np.empty(shape, np.int64)
        differences.fill(0)
        self._traverser.traverse_trees(trees, task.inputs, task.variants, task.row_leaves, differences)
        return differences

    def _finish_task(self, sweep: _Sweep, task: _Task, differences: IntArray) -> None:
        """Exchange the unedited rows' sums with the cache, and write the predictions to ``task.out``."""
        if sweep.reuses_sums:
            differences[:, 0] = self._row_cache.sums[:, task.rows]
        elif sweep.inputs is self._inputs and not sweep.has_grid:
            self._row_cache.store_rows(task.rows, differences[:, 0], task.row_leaves)
        # numpy skips the copy of an array onto itself.
        task.out[...] = self._compute_predictions(differences)[:, int(sweep.adds_unedited_point) :]

    def _compute_predictions(self, differences: IntArray) -> FloatArray:
        """Convert ``differences``, which may be overwritten, to predictions."""
        scores = compute_raw_scores(self.forest, differences)
        self.link_function(scores)
        return scores


def _to_row_indexer(row_indices: IntArray) -> RowIndexer:
    """Convert ``row_indices``, in any order, to a slice if they are consecutive, which is faster to index with."""
    start = int(row_indices[0])
    stop = int(row_indices[-1]) + 1
    if stop - start == len(row_indices) and (row_indices[1:] > row_indices[:-1]).all():
        return slice(start, stop)
    return row_indices


def _split_range(length: int, slice_length: int) -> list[slice]:
    return [slice(start, min(start + slice_length, length)) for start in range(0, length, slice_length)]
