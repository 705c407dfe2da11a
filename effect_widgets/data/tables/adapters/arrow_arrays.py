"""Conversion of Arrow arrays to layouts that pandas and Arrow's own kernels support, and back."""

from typing import Any

import numpy as np
import pandas as pd

type ArrowArray = Any
type ArrowType = Any


def is_arrow_object(value: object) -> bool:
    """Return whether the type of ``value`` is from pyarrow, without importing pyarrow."""
    return type(value).__module__.startswith("pyarrow.")


def get_plain_type(arrow_type: ArrowType) -> ArrowType:
    """Return ``arrow_type`` without views, run-end encoding and unsigned dictionary indices, at any depth."""
    import pyarrow as pa

    if pa.types.is_string_view(arrow_type):
        return pa.large_string()
    if pa.types.is_binary_view(arrow_type):
        return pa.large_binary()
    if pa.types.is_run_end_encoded(arrow_type):
        return get_plain_type(arrow_type.value_type)
    if pa.types.is_dictionary(arrow_type):
        # pandas cannot mark a null in unsigned indices.
        index_type = pa.int64() if pa.types.is_unsigned_integer(arrow_type.index_type) else arrow_type.index_type
        return pa.dictionary(index_type, get_plain_type(arrow_type.value_type), arrow_type.ordered)
    if pa.types.is_struct(arrow_type):
        return pa.struct([field.with_type(get_plain_type(field.type)) for field in arrow_type])
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        create_list_type = pa.list_ if pa.types.is_list(arrow_type) else pa.large_list
        return create_list_type(arrow_type.value_field.with_type(get_plain_type(arrow_type.value_type)))
    return arrow_type


def to_plain_array(array: ArrowArray) -> ArrowArray:
    """Return the array or chunked array as one array of its plain type."""
    import pyarrow as pa

    plain_type = get_plain_type(array.type)
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([to_plain_array(chunk) for chunk in array.chunks], plain_type).combine_chunks()
    if array.type == plain_type:
        return array
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return to_plain_array(pc.run_end_decode(array))
    return restore_type(array, plain_type)


def restore_type(array: ArrowArray, arrow_type: ArrowType) -> ArrowArray:
    """Convert ``array`` to ``arrow_type``, which differs from its own at most as ``get_plain_type`` does."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if array.type == arrow_type:
        return array
    if pa.types.is_run_end_encoded(arrow_type):
        return pc.run_end_encode(array, arrow_type.run_end_type)
    if pa.types.is_dictionary(arrow_type):
        dictionary = restore_type(array.dictionary, arrow_type.value_type)
        return pa.DictionaryArray.from_arrays(
            array.indices.cast(arrow_type.index_type), dictionary, ordered=arrow_type.ordered
        )
    try:
        return array.cast(arrow_type)
    except NotImplementedError:  # Before version 18, pyarrow cannot cast views.
        return pa.array(array.to_pylist(), arrow_type)


def convert_to_series(array: ArrowArray) -> pd.Series:
    """Convert a plain array, without changing any value. Integers with nulls stay integers."""
    import pyarrow as pa

    arrow_type = array.type
    if pa.types.is_dictionary(arrow_type):
        categories = array.dictionary.drop_null().unique().to_pandas()
        return convert_to_series(array.dictionary_decode()).astype(pd.CategoricalDtype(categories, arrow_type.ordered))
    if pa.types.is_integer(arrow_type) and array.null_count:
        is_null = array.is_null().to_numpy(zero_copy_only=False)
        return pd.Series(pd.arrays.IntegerArray(np.array(array.fill_null(0)), is_null))
    if pa.types.is_decimal(arrow_type) or pa.types.is_date(arrow_type):  # Only an Arrow dtype has their resolution.
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return array.to_pandas()
