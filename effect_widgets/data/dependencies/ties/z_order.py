"""Approximate nearest neighbors: each row is compared with the rows beside it on a Z-order curve.

The search is several times cheaper than a KD-tree. With at most one continuous coordinate, it finds the nearest rows
among those with equal discrete coordinates.
"""

from functools import cache

import numpy as np

from effect_widgets._typing import IntArray

_BIT_COUNT = 10
MAX_COORDINATE = 2**_BIT_COUNT - 1
_MAX_OFFSET = 7
"""The number of rows on each side that are compared."""
_OFFSET_BIT_COUNT = 4
_DISCRETE_SCALE = 2 * MAX_COORDINATE
"""The factor on a discrete coordinate, with which a step exceeds any distance in the continuous ones."""
_EXCLUDED = np.iinfo(np.int64).max


def find_approximate_neighbors(discrete: IntArray, continuous: IntArray, count: int) -> IntArray:
    """Return the indices of ``count`` rows near each row, of shape (count, rows), nearest first.

    ``discrete`` and ``continuous`` are int64 coordinates up to ``MAX_COORDINATE``, of shape (coordinates, rows), with
    at most three coordinates between them. Equal rows remain in their order, which should be random.
    """
    order = _sort_rows(discrete, continuous)
    coordinates = np.concatenate([_DISCRETE_SCALE * discrete, continuous]).take(order, axis=1)
    max_offset = _MAX_OFFSET if len(continuous) > 1 else count
    # The low bits of a key hold the offset along the curve, so that a minimum replaces a slower argmin.
    keys = np.full((2 * max_offset, len(order)), _EXCLUDED)
    for offset in range(1, max_offset + 1):
        steps = coordinates[:, offset:] - coordinates[:, :-offset]
        distances = np.einsum("ij,ij->j", steps, steps) << _OFFSET_BIT_COUNT
        np.add(distances, _MAX_OFFSET + offset, out=keys[offset - 1, :-offset])
        np.add(distances, _MAX_OFFSET - offset, out=keys[-offset, offset:])
    neighbors = np.empty((count, len(order)), dtype=int)
    for index in range(count):
        min_keys = keys.min(axis=0)
        offsets = (min_keys & (2**_OFFSET_BIT_COUNT - 1)) - _MAX_OFFSET
        neighbors[index, order] = order.take(np.arange(len(order)) + offsets)
        if index + 1 < count:
            keys[keys == min_keys] = _EXCLUDED
    return neighbors


def _sort_rows(discrete: IntArray, continuous: IntArray) -> IntArray:
    """Return the indices that sort the rows by ``discrete``, and then by the interleaved bits of ``continuous``."""
    row_count = discrete.shape[1]
    keys = np.zeros(row_count, dtype=np.int64)
    for values in discrete:
        keys = keys << _BIT_COUNT | values
    keys <<= _BIT_COUNT * len(continuous)
    for shift, values in enumerate(continuous):
        keys |= _spread_bits(len(continuous)).take(values) << shift
    # Sorting keys that end in the row index is faster than a stable argsort.
    return np.sort(keys << 32 | np.arange(row_count)) & (2**32 - 1)


@cache
def _spread_bits(stride: int) -> IntArray:
    """Return each coordinate with its bit ``i`` moved to ``i * stride``."""
    bit_indices = np.arange(_BIT_COUNT)
    bits = np.arange(MAX_COORDINATE + 1)[:, None] >> bit_indices & 1
    return (bits << bit_indices * stride).sum(axis=1)
