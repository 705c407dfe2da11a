"""The numba kernel: tree traversals that propagate a set of rows and a set of points from the root.

A split on a swept column, which is one that the query overwrites, partitions the points. A split on any other column
partitions the rows. A set of points is a *point mask*: the bits of one 64-bit word. Leaf values are added to a
difference array along the points, so a run of consecutive points costs two entries regardless of its length.

A set of rows has two representations. ``traverse_with_row_lists`` partitions row indices in place, which suits deep
trees, where few rows reach a node. ``traverse_with_bitsets`` stores one bit per row, which suits small trees: a split
then costs a few instructions per 256 rows.

A *variant* is a version of the rows. Variant i is evaluated at point i, and the last variant at all remaining points.
It either has its own value of the swept columns in each row, or takes them from a grid that all rows share.

Both traversals take these arguments:

``inputs``
    Of shape (inputs, rows). Each column is an input, and so is each swept column of a variant that has its own values.
``input_indices``
    Of shape (variants, columns). The index in ``inputs``, or the bitwise complement of the index in ``grid``.
``grid``
    The shared values of the swept columns, of shape (swept columns, points). It may have no columns.
``swept_columns``
    A *column mask*, in which column c has the bit c modulo 64. A collision only prevents work from being skipped.
``reuses_sums``
    Whether point 0 is the unedited row, and the caller has its sum already. The paths that test no swept column are
    then skipped.
``differences``, ``output_stride``, ``point_stride``, ``point_count``
    The int64 difference array that is updated, of shape (outputs, points, rows), with at most 64 points. It is passed
    as flat memory with strides in elements, so that it can be some rows of a larger array. The row stride is 1.

All compiled code is in this file, because numba invalidates a function's cache only when its own file changes.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils

from effect_widgets._typing import BoolArray, FloatArray, IntArray
from effect_widgets.prediction.engines.trees.split_bins import MAX_BITSET_LEAVES

type _Word = Any
"""A 64-bit unsigned integer in compiled code. numba types its arithmetic, by rules that differ from numpy's."""
type _Vector = Any
"""``_VECTOR_WORDS`` words in a SIMD register, in compiled code."""
type _NumbaObject = Any
"""A type, dispatcher, record or compiler object of numba, which a type checker cannot describe."""

_VECTOR_WORDS = 4
ROWS_PER_VECTOR = 64 * _VECTOR_WORDS
MEDIAN_BLOCK_ROWS = 4 * _VECTOR_WORDS
_LEAF_SLOT = MAX_BITSET_LEAVES - 1
"""The slot that receives the rows of every leaf. No tree has enough splits to need it."""
_VARIANT_BITS = np.uint64(8)
_ONE = np.uint64(1)
_COMPILE_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
"""Callers allocate every array, so that no reference counting is compiled or run."""

# The offsets in the scratch words of traverse_with_bitsets, in bitsets. Eight of them hold one byte for each row.
_ZERO_CODES = 0
_FIRST_CODES = 8  # Another array follows, so that old and new codes can alternate.
_CHANGED_ROWS = 24
_FLIPS = 25
SCRATCH_BITSETS = _FLIPS
# The rows of its scratch tables.
_POINT_MASKS, _COMMON_STEPS, _SWEPT_STEPS, _UNIFORM_FLIPS, _LEAF_CHANGES = range(5)
SCRATCH_TABLES_SHAPE = (5, MAX_BITSET_LEAVES)

# numba's type stubs describe calls from the interpreter, where uint64(x) builds a signature. In compiled code it casts.
int64: _NumbaObject = numba.int64
uint64: _NumbaObject = numba.uint64
_extending: _NumbaObject = extending
_cgutils: _NumbaObject = cgutils

STEP_DTYPE = np.dtype(
    [
        ("path_columns", "u8"),  # The column mask of the node and of the splits that decide which rows reach it.
        ("subtree_columns", "u8"),  # That of the splits whose leaves depend on the node.
        ("threshold", "f8"),
        ("column", "i4"),
        ("set_index", "i4"),
        ("node_index", "u4"),
        ("split_bin", "u2"),  # The column's bin whose bitset holds the rows that go left.
        ("missing_bin", "u2"),  # Its bin of missing values if they go left, otherwise its empty bin 0.
        ("slot", "u1"),  # The index of the node's rows and points: its breadth-first rank among the tree's splits.
        ("left_slot", "u1"),
        ("right_slot", "u1"),
        ("flip_mask", "u1"),  # The bits in which the right child's leaf code differs from the node's.
    ],
    align=True,
)


def _compile_function(function: Callable[..., object]) -> _NumbaObject:
    # numba's parallel mode can abort the process when two threads call it, hence nogil and a plain thread pool.
    try:
        return numba.njit(function, nogil=True, cache=True, **_COMPILE_OPTIONS)
    except RuntimeError:  # No cache directory is writable, as in a read-only install without a home directory.
        return numba.njit(function, nogil=True, **_COMPILE_OPTIONS)


def _compile_helper(function: Callable[..., object]) -> _NumbaObject:
    """Compile a function that only compiled code calls. It is cached as a part of its callers."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, **_COMPILE_OPTIONS}
    return numba.njit(function, **options)


class _VectorType(numba.types.Type):
    """The numba type of a ``_Vector``. LLVM's loop vectorizer would check for aliasing before every short loop."""


_VECTOR_TYPE = _VectorType("effect_widgets.vector")
_LLVM_VECTOR = ir.VectorType(ir.IntType(64), _VECTOR_WORDS)


@_extending.register_model(_VectorType)
class _VectorModel(_extending.models.PrimitiveModel):
    """The representation of a ``_Vector`` in LLVM."""

    def __init__(self, manager: object, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _define_vector_operator(python_operator: Callable[..., object], instruction: str) -> None:
    @_extending.type_callable(python_operator)
    def create_typer(typing_context: object) -> Callable[..., object]:
        return lambda first, second: _VECTOR_TYPE if first == second == _VECTOR_TYPE else None

    @_extending.lower_builtin(python_operator, _VectorType, _VectorType)
    def generate_code(context: object, builder: object, signature: object, args: list[object]) -> object:
        return getattr(builder, instruction)(*args)


_define_vector_operator(operator.add, "add")
_define_vector_operator(operator.iadd, "add")
_define_vector_operator(operator.and_, "and_")
_define_vector_operator(operator.or_, "or_")
_define_vector_operator(operator.xor, "xor")
_define_vector_operator(operator.lshift, "shl")
_define_vector_operator(operator.rshift, "lshr")


def _generate_vector_pointer(
    context: _NumbaObject, builder: _NumbaObject, signature: _NumbaObject, args: list[object]
) -> object:
    """Generate the address of ``args[0][args[1]]``. With NUMBA_BOUNDSCHECK=1, both ends of the vector are checked."""
    words = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for offset in (0, _VECTOR_WORDS - 1):
            _cgutils.do_boundscheck(context, builder, builder.add(args[1], ir.IntType(64)(offset)), words.nitems)
    return builder.bitcast(builder.gep(words.data, [args[1]]), _LLVM_VECTOR.as_pointer())


@_extending.intrinsic
def _load_vector(typing_context: object, words: _NumbaObject, index: object) -> _NumbaObject:
    """Return the vector that starts at ``words[index]``."""

    def generate_code(context: object, builder: _NumbaObject, signature: object, args: list[object]) -> object:
        return builder.load(_generate_vector_pointer(context, builder, signature, args), align=8)

    return _VECTOR_TYPE(words, int64), generate_code


@_extending.intrinsic
def _store_vector(typing_context: object, words: _NumbaObject, index: object, vector: _Vector) -> _NumbaObject:
    """Write ``vector`` to ``words``, starting at ``index``."""

    def generate_code(context: object, builder: _NumbaObject, signature: object, args: list[object]) -> None:
        builder.store(args[2], _generate_vector_pointer(context, builder, signature, args), align=8)

    return numba.void(words, int64, vector), generate_code


@_extending.intrinsic
def _broadcast_word(typing_context: object, word: _Word) -> _NumbaObject:
    """Return the vector whose words all equal ``word``."""

    def generate_code(context: object, builder: _NumbaObject, signature: object, args: list[object]) -> object:
        vector = _LLVM_VECTOR(None)
        for index in range(_VECTOR_WORDS):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(index))
        return vector

    return _VECTOR_TYPE(uint64), generate_code


@_extending.intrinsic
def _compare_less(typing_context: object, first: _Vector, second: _Vector) -> _NumbaObject:
    """Return the vector whose words have all bits set where ``first`` is less than ``second``, as signed integers."""

    def generate_code(context: object, builder: _NumbaObject, signature: object, args: list[object]) -> object:
        return builder.sext(builder.icmp_signed("<", *args), _LLVM_VECTOR)

    return _VECTOR_TYPE(first, second), generate_code


@_extending.intrinsic
def _count_trailing_zeros(typing_context: object, word: _Word) -> _NumbaObject:
    """Return the index of the lowest set bit of ``word``, with LLVM's ``cttz``."""

    def generate_code(context: _NumbaObject, builder: _NumbaObject, signature: object, args: list[object]) -> object:
        return builder.cttz(args[0], context.get_constant(numba.boolean, False))

    return uint64(uint64), generate_code


@_extending.intrinsic
def _count_set_bits(typing_context: object, word: _Word) -> _NumbaObject:
    """Return the population count of ``word``, with LLVM's ``ctpop``."""

    def generate_code(context: object, builder: _NumbaObject, signature: object, args: list[object]) -> object:
        return builder.ctpop(args[0])

    return int64(uint64), generate_code


@_compile_helper
def _is_sent_left(x: float, threshold: float, missing_left: bool, category_sets: BoolArray, set_index: int) -> bool:
    if set_index >= 0 and x == x:
        return category_sets[uint64(set_index), uint64(x)]
    return (x <= threshold) | (x != x) & missing_left


@_compile_helper
def _select_left_points(
    grid: FloatArray,
    grid_index: int,
    point_mask: _Word,
    threshold: float,
    missing_left: bool,
    category_sets: BoolArray,
    set_index: int,
) -> _Word:
    """Return the subset of ``point_mask``, which is not empty, that a split on ``grid[grid_index]`` sends left."""
    left_mask = uint64(0)
    remaining_points = point_mask
    while remaining_points:
        point = _count_trailing_zeros(remaining_points)
        remaining_points &= remaining_points - _ONE
        goes_left = _is_sent_left(grid[uint64(grid_index), point], threshold, missing_left, category_sets, set_index)
        left_mask |= uint64(goes_left) << point
    return left_mask


@_compile_function
def traverse_with_row_lists(
    nodes: np.ndarray,
    leaf_values: IntArray,
    leaf_output_indices: IntArray,
    category_sets: BoolArray,
    root_indices: IntArray,
    output_offsets: IntArray,
    path_columns: IntArray,
    row_leaves: IntArray,
    stack: IntArray,
    items: IntArray,
    left_items: IntArray,
    has_missing: bool,
    inputs: FloatArray,
    input_indices: IntArray,
    grid: FloatArray,
    swept_columns: _Word,
    reuses_sums: bool,
    differences: IntArray,
    output_stride: int,
    point_stride: int,
    point_count: int,
) -> None:
    """Add the trees at ``root_indices`` to ``differences``, depth first.

    ``row_leaves``, of shape (trees, rows), holds the leaf of each unedited row, and ``path_columns`` the column mask
    of the path to each such leaf. They are read if ``reuses_sums``, and otherwise written, unless there is a grid.

    An item is a row index above ``_VARIANT_BITS`` bits that mark its variants. Those at the current node are
    ``items[start:stop]``. A split that separates a row's variants duplicates its item, so ``stop`` can grow.
    ``left_items`` is scratch space for one item per row. ``stack`` holds the pending right children, as
    (node index, start, stop, point mask, column mask). ``has_missing`` tells whether ``inputs`` has a NaN.
    """
    all_points = ~uint64(0) >> uint64(64 - point_count)
    root_points = all_points ^ uint64(reuses_sums)
    root_variants = root_points & (_ONE << _VARIANT_BITS) - _ONE
    last_variant = uint64(len(input_indices) - 1)
    has_grid = len(grid) > 0
    for tree in range(uint64(len(root_indices))):
        output_offset = uint64(output_offsets[tree])
        stop = uint64(0)
        for row in range(uint64(inputs.shape[1])):
            items[stop] = row << _VARIANT_BITS | root_variants
            stop += uint64(not reuses_sums or path_columns[row_leaves[tree, row]] & swept_columns != 0)
        if stop == 0:
            continue
        # The cached sum of a selected row includes its own leaf, which is removed from the edited points.
        for i in range(stop * uint64(reuses_sums)):
            row = items[i] >> _VARIANT_BITS
            node = nodes[row_leaves[tree, row]]
            for entry in range(uint64(node.left), uint64(node.right)):
                origin = (output_offset + leaf_output_indices[entry]) * uint64(output_stride)
                differences[origin + uint64(point_stride) + row] -= leaf_values[entry]
        node_index = uint64(root_indices[tree])
        start = uint64(0)
        point_mask = root_points
        column_mask = uint64(0)
        depth = uint64(0)
        while True:
            node = nodes[node_index]
            if node.column >= 0:
                column = uint64(node.column)
                input_index = input_indices[last_variant, column]
                column_mask |= _ONE << column % uint64(64)
                left_points = point_mask
                right_points = point_mask
                left_start = start
                right_stop = stop
                threshold = node.threshold
                missing_left = node.missing_left
                set_index = node.set_index
                if input_index < 0:
                    left_points = _select_left_points(
                        grid, ~input_index, point_mask, threshold, missing_left, category_sets, set_index
                    )
                    right_points ^= left_points
                elif input_index != node.column:
                    # left_items first receives the variants of each item that go left.
                    for i in range(start, stop):
                        left_items[i - start] = 0
                    for variant in range(last_variant + _ONE):
                        values = inputs[uint64(input_indices[variant, column])]
                        for i in range(stop - start):
                            x = values[items[start + i] >> _VARIANT_BITS]
                            goes_left = _is_sent_left(x, threshold, missing_left, category_sets, set_index)
                            left_items[i] |= uint64(goes_left) << variant
                    left_count = uint64(0)
                    for i in range(start, stop):
                        row = items[i] >> _VARIANT_BITS
                        left_variants = uint64(left_items[i - start] & items[i])
                        right_item = items[i] ^ left_variants
                        items[left_start] = right_item
                        left_items[left_count] = row << _VARIANT_BITS | left_variants
                        left_start += uint64(right_item != row << _VARIANT_BITS)
                        left_count += uint64(left_variants != 0)
                    for i in range(left_count):
                        items[left_start + i] = left_items[i]
                    stop = left_start + left_count
                    right_stop = left_start
                else:
                    # The swap is unconditional, because a branch on the row's side would often be mispredicted.
                    if has_missing or set_index >= 0:
                        for i in range(start, stop):
                            item = items[i]
                            x = inputs[column, item >> _VARIANT_BITS]
                            goes_left = _is_sent_left(x, threshold, missing_left, category_sets, set_index)
                            items[i] = items[left_start]
                            items[left_start] = item
                            left_start += uint64(not goes_left)
                    else:
                        for i in range(start, stop):
                            item = items[i]
                            x = inputs[column, item >> _VARIANT_BITS]
                            items[i] = items[left_start]
                            items[left_start] = item
                            left_start += uint64(x > threshold)
                    right_stop = left_start
                if (left_points != 0) & (stop > left_start):
                    # The right child is always written, but is pushed only if it has points and rows.
                    stack[depth, 0] = node.right
                    stack[depth, 1] = start
                    stack[depth, 2] = right_stop
                    stack[depth, 3] = right_points
                    stack[depth, 4] = column_mask
                    depth += uint64((right_points != 0) & (right_stop > start))
                    node_index = uint64(node.left)
                    start = left_start
                    point_mask = left_points
                else:
                    node_index = uint64(node.right)
                continue
            # A leaf's value is added where a run of points starts, and subtracted after it ends.
            for entry in range(uint64(node.left), uint64(node.right)):
                value = leaf_values[entry]
                origin = (output_offset + leaf_output_indices[entry]) * uint64(output_stride)
                if has_grid:
                    run_edges = (point_mask ^ point_mask << _ONE) & all_points
                    while run_edges:
                        run_start = origin + _count_trailing_zeros(run_edges) * uint64(point_stride)
                        run_edges &= run_edges - _ONE
                        # A run that includes the last point has no end, so 0 is subtracted at point 0.
                        run_stop = origin + _count_trailing_zeros(run_edges) % uint64(64) * uint64(point_stride)
                        stop_value = value * (run_edges != 0)
                        run_edges &= run_edges - _ONE
                        for i in range(start, stop):
                            row = items[i] >> _VARIANT_BITS
                            differences[run_start + row] += value
                            differences[run_stop + row] -= stop_value
                else:
                    for i in range(start, stop):
                        item = uint64(items[i])
                        previous_value = 0
                        for point in range(uint64(point_count)):
                            point_value = value * int64(item >> point & _ONE)
                            index = origin + point * uint64(point_stride) + (item >> _VARIANT_BITS)
                            differences[index] += point_value - previous_value
                            previous_value = point_value
            if not (has_grid or reuses_sums):
                path_columns[node_index] = column_mask
                for i in range(start, stop):
                    row = items[i] >> _VARIANT_BITS
                    row_leaves[tree, row] ^= (row_leaves[tree, row] ^ node_index) * (items[i] & _ONE)
            if depth == 0:
                break
            depth -= _ONE
            node_index = stack[depth, 0]
            start = stack[depth, 1]
            stop = stack[depth, 2]
            point_mask = stack[depth, 3]
            column_mask = stack[depth, 4]


@_compile_function
def plan_bitset_traversal(
    nodes: np.ndarray,
    leaf_values: IntArray,
    leaf_output_indices: IntArray,
    root_indices: IntArray,
    is_symmetric: bool,
    queue: IntArray,
    trees_by_code: IntArray,
    steps: np.ndarray,
    step_offsets: IntArray,
    leaf_tables: IntArray,
) -> None:
    """List the splits of each tree in breadth-first order, and assign a one-byte code to each leaf.

    The results are written to the last three arguments. Tree t has ``steps[step_offsets[t]:step_offsets[t + 1]]``,
    and ``leaf_tables`` holds the leaf values, with shape (trees, outputs per tree, leaf codes). ``queue`` is scratch
    space for the (node index, code, parent step) of a tree's nodes. ``trees_by_code`` starts as -1, and receives the
    last tree that used each code.

    A left child inherits its parent's code. A right child flips as few bits of it as possible, usually one.
    A symmetric tree has one split and one bit per depth, so it needs one step per depth, applied to all rows.
    """
    step_count = 0
    for tree in range(len(root_indices)):
        first_step = step_count
        queue[0, 0] = root_indices[tree]
        queue[0, 1] = 0
        trees_by_code[0] = tree
        queue_length = 1
        queue_index = -1
        while queue_index + 1 < queue_length:
            queue_index += 1
            node = nodes[queue[queue_index, 0]]
            code = queue[queue_index, 1]
            if node.column < 0:
                for entry in range(node.left, node.right):
                    leaf_tables[tree, leaf_output_indices[entry], code] = leaf_values[entry]
                continue
            flip_mask = 1
            while flip_mask < MAX_BITSET_LEAVES and trees_by_code[code ^ flip_mask] == tree:
                flip_mask *= 2
            if flip_mask == MAX_BITSET_LEAVES:
                flip_mask = 0b11  # No single bit gives an unused code.
                while trees_by_code[code ^ flip_mask] == tree:
                    flip_mask += 1
            trees_by_code[code ^ flip_mask] = tree
            for side in range(2):
                queue[queue_length, 0] = node.right if side else node.left
                queue[queue_length, 1] = code ^ side * flip_mask
                queue[queue_length, 2] = step_count
                queue_length += 1
            if is_symmetric and code:
                continue
            step = steps[step_count]
            step.node_index = queue[queue_index, 0]
            step.path_columns = _ONE << uint64(node.column % 64)
            step.subtree_columns = step.path_columns
            step.left_slot = _LEAF_SLOT
            step.right_slot = _LEAF_SLOT
            step.flip_mask = flip_mask
            if queue_index and not is_symmetric:
                parent = steps[queue[queue_index, 2]]
                step.path_columns |= parent.path_columns
                step.slot = step_count - first_step
                if queue_index % 2:
                    parent.left_slot = step.slot
                else:
                    parent.right_slot = step.slot
            step_count += 1
        step_offsets[tree + 1] = step_count
        for index in range(step_count - 1, first_step - 1, -1):
            step = steps[index]
            for child_slot in (step.left_slot, step.right_slot):
                if child_slot != _LEAF_SLOT:
                    step.subtree_columns |= steps[first_step + child_slot].subtree_columns
            if is_symmetric:
                step.subtree_columns = ~uint64(0)


@_compile_function
def quantize_values(values: FloatArray, thresholds: FloatArray, missing_rank: int, ranks: IntArray) -> None:
    """Set ``ranks``, which are 0, to the number of thresholds below each value, or to ``missing_rank`` for NaN.

    ``thresholds`` is padded with infinities to a power of two. The binary search advances all values together, one
    bit of the result at a time, so that the processor does not stall on each comparison.
    """
    stride = uint64(len(thresholds)) >> _ONE
    while stride:
        for i in range(uint64(len(values))):
            prefix = uint64(ranks[i]) << _ONE
            ranks[i] = prefix | uint64(thresholds[(prefix | _ONE) * stride - _ONE] < values[i])
        stride >>= _ONE
    for i in range(uint64(len(values))):
        if values[i] != values[i]:
            ranks[i] = missing_rank


@_compile_helper
def _swap_bits(first: _Vector, second: _Vector, shift: int) -> tuple[_Vector, _Vector]:
    """Exchange the upper half of each group of ``2 * shift`` bits in ``first`` with the lower half in ``second``."""
    shifts = _broadcast_word(shift)
    delta = (first >> shifts ^ second) & _broadcast_word(~uint64(0) // uint64((1 << shift) + 1))
    return first ^ delta << shifts, second ^ delta


@_compile_helper
def _transpose_bits(words: IntArray, source: int, previous: int, target: int, word_count: int) -> None:
    """Convert between eight bit planes and one byte per row, by transposing 8×8 bit matrices.

    For each vector of rows, ``words`` has eight consecutive vectors from the offset ``source``, which are cleared.
    Their transpose, XOR those at ``previous``, is written to ``target``, and their OR to ``_CHANGED_ROWS``.
    """
    for j in range(0, word_count, _VECTOR_WORDS):
        start = source + 8 * j
        vector0 = _load_vector(words, start)
        vector1 = _load_vector(words, start + _VECTOR_WORDS)
        vector2 = _load_vector(words, start + 2 * _VECTOR_WORDS)
        vector3 = _load_vector(words, start + 3 * _VECTOR_WORDS)
        vector4 = _load_vector(words, start + 4 * _VECTOR_WORDS)
        vector5 = _load_vector(words, start + 5 * _VECTOR_WORDS)
        vector6 = _load_vector(words, start + 6 * _VECTOR_WORDS)
        vector7 = _load_vector(words, start + 7 * _VECTOR_WORDS)
        _store_vector(
            words,
            _CHANGED_ROWS * word_count + j,
            vector0 | vector1 | vector2 | vector3 | vector4 | vector5 | vector6 | vector7,
        )
        vector0, vector4 = _swap_bits(vector0, vector4, int64(4))
        vector1, vector5 = _swap_bits(vector1, vector5, int64(4))
        vector2, vector6 = _swap_bits(vector2, vector6, int64(4))
        vector3, vector7 = _swap_bits(vector3, vector7, int64(4))
        vector0, vector2 = _swap_bits(vector0, vector2, int64(2))
        vector1, vector3 = _swap_bits(vector1, vector3, int64(2))
        vector4, vector6 = _swap_bits(vector4, vector6, int64(2))
        vector5, vector7 = _swap_bits(vector5, vector7, int64(2))
        vector0, vector1 = _swap_bits(vector0, vector1, int64(1))
        vector2, vector3 = _swap_bits(vector2, vector3, int64(1))
        vector4, vector5 = _swap_bits(vector4, vector5, int64(1))
        vector6, vector7 = _swap_bits(vector6, vector7, int64(1))
        offset = 8 * j
        for vector in (vector0, vector1, vector2, vector3, vector4, vector5, vector6, vector7):
            _store_vector(words, source + offset, _broadcast_word(0))
            _store_vector(words, target + offset, vector ^ _load_vector(words, previous + offset))
            offset += _VECTOR_WORDS


@_compile_helper
def _compute_row_index(word_index: _Word, bit: _Word) -> _Word:
    """Return the row of a bit in a bitset. With this order, ``_transpose_bits`` produces bytes in row order."""
    first_row = word_index // uint64(_VECTOR_WORDS) * ROWS_PER_VECTOR + word_index % uint64(_VECTOR_WORDS) * 8
    return uint64(first_row + bit % uint64(8) * (ROWS_PER_VECTOR // 8) + bit // uint64(8))


@_compile_helper
def _fill_bin_bitsets(
    inputs: IntArray,
    first_row: _Word,
    row_count: _Word,
    bin_offsets: IntArray,
    words: IntArray,
    word_bytes: IntArray,
    bitsets: IntArray,
    word_count: int,
) -> None:
    """Fill ``bitsets``, which is a flattened array of shape (bins, words), for a block of the ranks in ``inputs``.

    Input i has the bins from ``bin_offsets[i]``. Its first is empty, and its last has the missing values. In between,
    bin r + 1 has the rows of rank at most r. They are built by doubling, from one bit of the ranks at a time.
    """
    source = _FLIPS * word_count
    planes = _FIRST_CODES * word_count
    for input_index in range(uint64(len(inputs))):
        first_word = (bin_offsets[input_index] + 1) * word_count
        rank_count = bin_offsets[input_index + _ONE] - bin_offsets[input_index] - 1
        for j in range(0, word_count, _VECTOR_WORDS):
            _store_vector(bitsets, first_word - word_count + j, _broadcast_word(0))
            _store_vector(bitsets, first_word + j, _broadcast_word(-1))
        bit = 0
        while 1 << bit < rank_count:
            if bit % 8 == 0:
                for row in range(row_count):
                    word_bytes[uint64(8 * source) + row] = ~inputs[input_index, first_row + row] >> bit
                _transpose_bits(words, source, _ZERO_CODES * word_count, planes, word_count)
            for rank in range(1 << bit):
                lower = first_word + rank * word_count
                # Without a bin for the higher rank, its store is overwritten by the next one.
                upper = lower + (word_count << bit) * (rank + (1 << bit) < rank_count)
                for j in range(0, word_count, _VECTOR_WORDS):
                    rows = _load_vector(bitsets, lower + j)
                    rows_without_bit = _load_vector(words, planes + 8 * j + bit % 8 * _VECTOR_WORDS)
                    _store_vector(bitsets, upper + j, rows | rows_without_bit)
                    _store_vector(bitsets, lower + j, rows & rows_without_bit)
            bit += 1
        missing = first_word + (rank_count - 1) * word_count
        for j in range(0, word_count, _VECTOR_WORDS):
            _store_vector(bitsets, missing + j, _load_vector(bitsets, missing - word_count + j) ^ _broadcast_word(-1))


@_compile_helper
def _add_leaf_changes(
    words: IntArray,
    word_bytes: IntArray,
    old_codes: _Word,
    new_codes: _Word,
    leaf_values: IntArray,
    sums: IntArray,
    word_count: int,
) -> None:
    """Add the change from each row's old leaf value to its new one to ``sums``. The codes are offsets in bytes."""
    first_word = uint64(_CHANGED_ROWS * word_count)
    changed_count = 0
    for j in range(uint64(word_count)):
        changed_count += _count_set_bits(words[first_word + j])
    # If over a third of the rows changed, update all of them instead of scanning the bitset.
    if 3 * changed_count > len(sums):
        for row in range(uint64(len(sums))):
            sums[row] += leaf_values[word_bytes[new_codes + row]] - leaf_values[word_bytes[old_codes + row]]
        return
    for j in range(uint64(word_count if changed_count else 0)):
        changed_bits = words[first_word + j]
        while changed_bits:
            row = _compute_row_index(j, _count_trailing_zeros(changed_bits))
            changed_bits &= changed_bits - _ONE
            sums[row] += leaf_values[word_bytes[new_codes + row]] - leaf_values[word_bytes[old_codes + row]]


@_compile_function
def traverse_with_bitsets(
    steps: np.ndarray,
    step_offsets: IntArray,
    leaf_tables: IntArray,
    output_offsets: IntArray,
    category_sets: BoolArray,
    is_symmetric: bool,
    bin_offsets: IntArray,
    bitsets: IntArray,
    row_masks: IntArray,
    words: IntArray,
    word_bytes: IntArray,
    tables: IntArray,
    first_row: int,
    stop_row: int,
    inputs: IntArray,
    input_indices: IntArray,
    grid: FloatArray,
    swept_columns: _Word,
    reuses_sums: bool,
    differences: IntArray,
    output_stride: int,
    point_stride: int,
    point_count: int,
) -> None:
    """Add small trees to ``differences``, for the rows ``first_row:stop_row`` of ranks from ``quantize_values``.

    The first three arguments come from ``plan_bitset_traversal``. In each tree, the steps above any swept column run
    once, and the others once for each variant. They record the bits of each row's leaf code that flip at each point.
    Only the points with such a flip are then visited.

    The arrays from ``bitsets`` to ``tables`` are scratch space. ``row_masks`` has the bitset of each slot. ``words``
    is zeroed and has ``SCRATCH_BITSETS`` bitsets and eight more for each point, and ``word_bytes`` is a view of it.
    ``tables`` is zeroed and has the shape ``SCRATCH_TABLES_SHAPE``. They can be reused for the next block of rows.
    """
    row_count = uint64(stop_row - first_row)
    word_count = len(row_masks) // MAX_BITSET_LEAVES
    all_points = ~uint64(0) >> uint64(64 - point_count)
    _fill_bin_bitsets(inputs, uint64(first_row), row_count, bin_offsets, words, word_bytes, bitsets, word_count)
    for j in range(uint64(word_count)):
        row_masks[j] = 0
        for bit in range(uint64(64)):
            row_masks[j] |= uint64(_compute_row_index(j, bit) < row_count) << bit
    tables[_POINT_MASKS, 0] = all_points
    for tree in range(uint64(len(leaf_tables))):
        common_count = uint64(0)
        swept_count = uint64(0)
        for index in range(step_offsets[tree], step_offsets[tree + _ONE]):
            step = steps[uint64(index)]
            is_swept = step.path_columns & swept_columns != 0
            is_needed = (step.subtree_columns & swept_columns != 0) | (not reuses_sums)
            tables[_COMMON_STEPS, common_count] = index
            tables[_SWEPT_STEPS, swept_count] = index
            common_count += uint64(is_needed & (not is_swept))
            swept_count += uint64(is_swept)
        if reuses_sums and swept_count == 0:
            continue

        flip_points = _ONE
        # The common steps run first, as variant -1.
        for variant in range(-1, len(input_indices)):
            variant_points = all_points
            if variant >= 0:
                variant_points = _ONE << uint64(variant)
            if variant == len(input_indices) - 1:
                variant_points = all_points & ~(variant_points - _ONE)
            for i in range(common_count if variant < 0 else swept_count):
                step = steps[uint64(tables[uint64(_COMMON_STEPS if variant < 0 else _SWEPT_STEPS), i])]
                point_mask = uint64(tables[_POINT_MASKS, step.slot]) & variant_points
                left_points = point_mask
                right_points = point_mask
                source = step.slot * word_count
                left = step.left_slot * word_count
                right = step.right_slot * word_count
                input_index = input_indices[uint64(variant + (variant < 0)), uint64(step.column)]
                first_bin = bin_offsets[uint64(input_index * (input_index > 0))]
                if point_mask == 0:
                    pass
                elif input_index < 0:
                    left_points = _select_left_points(
                        grid,
                        ~input_index,
                        point_mask,
                        step.threshold,
                        step.missing_bin > 0,
                        category_sets,
                        step.set_index,
                    )
                    right_points ^= left_points
                    for j in range(0, word_count, _VECTOR_WORDS):
                        rows = _load_vector(row_masks, source + j)
                        _store_vector(row_masks, left + j, rows)
                        _store_vector(row_masks, right + j, rows)
                else:
                    split_words = (first_bin + step.split_bin) * word_count
                    missing_words = (first_bin + step.missing_bin) * word_count
                    if step.set_index >= 0:
                        split_words = len(bitsets) - word_count
                        _select_categories(category_sets, step.set_index, bitsets, first_bin, word_count)
                    for j in range(0, word_count, _VECTOR_WORDS):
                        rows = _load_vector(row_masks, source + j)
                        left_rows = _load_vector(bitsets, split_words + j) | _load_vector(bitsets, missing_words + j)
                        _store_vector(row_masks, left + j, rows & left_rows)
                        _store_vector(row_masks, right + j, rows ^ rows & left_rows)
                tables[_POINT_MASKS, step.left_slot] = left_points
                tables[_POINT_MASKS, step.right_slot] = right_points

                # The right child's rows flip their leaf code wherever a run of its points starts or ends.
                run_edges = (right_points ^ right_points << _ONE) & all_points
                flip_points |= run_edges
                while run_edges:
                    point = _count_trailing_zeros(run_edges)
                    run_edges &= run_edges - _ONE
                    flip_mask = uint64(step.flip_mask)
                    if is_symmetric and input_index < 0 and point > variant:
                        tables[_UNIFORM_FLIPS, point] ^= int64(flip_mask)
                        continue
                    while flip_mask:
                        plane = (_FLIPS + 8 * point) * word_count + _count_trailing_zeros(flip_mask) * _VECTOR_WORDS
                        flip_mask &= flip_mask - _ONE
                        for j in range(0, word_count, _VECTOR_WORDS):
                            flips = _load_vector(words, plane + 8 * j) ^ _load_vector(row_masks, right + j)
                            _store_vector(words, plane + 8 * j, flips)

        new_codes = _ZERO_CODES * word_count
        uniform_code = 0
        while flip_points:
            point = _count_trailing_zeros(flip_points)
            flip_points &= flip_points - _ONE
            old_codes = new_codes
            uniform_flip = tables[_UNIFORM_FLIPS, point]
            tables[_UNIFORM_FLIPS, point] = 0
            if uniform_flip == 0:
                new_codes = _FIRST_CODES * word_count * (1 + (old_codes == _FIRST_CODES * word_count))
                _transpose_bits(words, int64((_FLIPS + 8 * point) * word_count), old_codes, new_codes, word_count)
            for k in range(uint64(leaf_tables.shape[1])):
                origin = (output_offsets[tree] + int64(k)) * output_stride + int64(point) * point_stride
                sums = differences[origin + first_row : origin + stop_row]
                leaf_values = leaf_tables[tree, k]
                if uniform_flip:
                    # All rows flip the same bits, so the change is tabulated, and costs one lookup instead of two.
                    for code in range(len(leaf_values)):
                        old_code = code ^ uniform_code
                        change = leaf_values[uint64(old_code ^ uniform_flip)] - leaf_values[uint64(old_code)]
                        tables[_LEAF_CHANGES, code] = change
                    leaf_values = tables[_LEAF_CHANGES]
                elif point:
                    _add_leaf_changes(
                        words, word_bytes, uint64(8 * old_codes), uint64(8 * new_codes), leaf_values, sums, word_count
                    )
                    continue
                elif reuses_sums:
                    continue
                for row in range(row_count):
                    sums[row] += leaf_values[word_bytes[uint64(8 * new_codes) + row]]
            uniform_code ^= uniform_flip


@_compile_helper
def _select_categories(
    category_sets: BoolArray, set_index: int, bitsets: IntArray, first_bin: int, word_count: int
) -> None:
    """Write the rows whose category goes left to the last bitset. The bins from ``first_bin`` are cumulative."""
    target = len(bitsets) - word_count
    for j in range(0, word_count, _VECTOR_WORDS):
        _store_vector(bitsets, target + j, _broadcast_word(0))
    goes_left = False
    for bin_index in range(category_sets.shape[1], 0, -1):
        if category_sets[uint64(set_index), uint64(bin_index - 1)] != goes_left:
            goes_left = not goes_left
            source = (first_bin + bin_index) * word_count
            for j in range(0, word_count, _VECTOR_WORDS):
                _store_vector(
                    bitsets, target + j, _load_vector(bitsets, target + j) ^ _load_vector(bitsets, source + j)
                )


@_compile_function
def accumulate_scores(
    differences: IntArray,
    output_stride: int,
    point_stride: int,
    point_count: int,
    totals: IntArray,
    quantization_step: float,
    divisor: float,
    base_scores: FloatArray,
) -> None:
    """Take the cumulative sum of ``differences`` along the points, and overwrite its memory with float64 raw scores.

    ``totals`` is zeroed scratch space of shape (outputs, rows).
    """
    for output in range(uint64(len(totals))):
        base_score = base_scores[output]
        for point in range(uint64(point_count)):
            origin = output * uint64(output_stride) + point * uint64(point_stride)
            for row in range(uint64(totals.shape[1])):
                total = totals[output, row] + differences[origin + row]
                totals[output, row] = total
                # This equals float(total), for which AVX2 has no vector instruction.
                score = (numba.int32(total >> 32) * 2.0**32 + numba.uint32(total)) * quantization_step
                if divisor != 1:
                    score /= divisor
                differences[origin + row] = np.float64(score + base_score).view(np.int64)


@_compile_helper
def _bisect_median_ranks(ranks: IntArray, weights: IntArray, half_weight: int, first_step: int) -> None:
    """Write the weighted medians of one block of rows after the trees' ``ranks``, with neither a sort nor a branch."""
    medians = len(weights) * MEDIAN_BLOCK_ROWS
    zero = _broadcast_word(0)
    for j in range(0, MEDIAN_BLOCK_ROWS, 2 * _VECTOR_WORDS):
        median0 = zero
        median1 = zero
        step = first_step
        while step:
            steps = _broadcast_word(step)
            weight_below0 = zero
            weight_below1 = zero
            for tree in range(uint64(len(weights))):
                weight = _broadcast_word(weights[tree])
                start = int64(tree) * MEDIAN_BLOCK_ROWS + j
                weight_below0 += weight & _compare_less(_load_vector(ranks, start), median0 + steps)
                weight_below1 += weight & _compare_less(_load_vector(ranks, start + _VECTOR_WORDS), median1 + steps)
            median0 += steps & _compare_less(weight_below0, _broadcast_word(half_weight))
            median1 += steps & _compare_less(weight_below1, _broadcast_word(half_weight))
            step >>= 1
        _store_vector(ranks, medians + j, median0)
        _store_vector(ranks, medians + j + _VECTOR_WORDS, median1)


@_compile_function
def compute_weighted_median(
    differences: IntArray,
    output_offsets: IntArray,
    rank_shifts: IntArray,
    rank_bit_count: int,
    sorted_values: FloatArray,
    weights: IntArray,
    half_weight: int,
    sums: IntArray,
    ranks: IntArray,
    out: FloatArray,
) -> None:
    """Write the weighted median of the trees' predictions to ``out``, of shape (1, points, rows).

    ``differences`` accumulates to ranks in ``sorted_values``. That of tree t has ``rank_bit_count`` bits, from bit
    ``rank_shifts[t]`` of output ``output_offsets[t]``. ``sums`` and ``ranks`` are scratch space, with
    ``MEDIAN_BLOCK_ROWS`` entries for each output, and for each tree and the median.
    """
    rank_mask = _broadcast_word((1 << rank_bit_count) - 1)
    medians = uint64(len(weights) * MEDIAN_BLOCK_ROWS)
    for first_row in range(0, differences.shape[2], MEDIAN_BLOCK_ROWS):
        row_count = uint64(min(MEDIAN_BLOCK_ROWS, differences.shape[2] - first_row))
        for j in range(0, len(sums), _VECTOR_WORDS):
            _store_vector(sums, j, _broadcast_word(0))
        for point in range(uint64(differences.shape[1])):
            changed_bits = int64(point == 0)
            for output in range(uint64(differences.shape[0])):
                for row in range(row_count):
                    difference = differences[output, point, uint64(first_row) + row]
                    changed_bits |= difference
                    sums[output * uint64(MEDIAN_BLOCK_ROWS) + row] += difference
            # Without a change, the previous point's medians are reused.
            if changed_bits:
                for tree in range(uint64(len(weights))):
                    shifts = _broadcast_word(rank_shifts[tree])
                    for j in range(0, MEDIAN_BLOCK_ROWS, _VECTOR_WORDS):
                        words = _load_vector(sums, output_offsets[tree] * MEDIAN_BLOCK_ROWS + j)
                        _store_vector(ranks, int64(tree) * MEDIAN_BLOCK_ROWS + j, words >> shifts & rank_mask)
                _bisect_median_ranks(ranks, weights, half_weight, 1 << rank_bit_count - 1)
            for row in range(row_count):
                out[0, point, uint64(first_row) + row] = sorted_values[uint64(ranks[medians + row])]
