"""Converts the results of different explainers to one encoding, since each table assigns its own category codes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from effect_widgets._typing import FloatArray
from effect_widgets.data.features.encoding import FeatureEncoding
from effect_widgets.results import FeatureResult, Profile, Region


def convert_to_common_encoding(results: Sequence[FeatureResult | Region]) -> list[FeatureResult | Region]:
    """Return ``results`` with encoded values that are comparable on one axis. They must be for the same feature."""
    encodings = [result.curve.scale if isinstance(result, Region) else result.scale for result in results]
    feature_names = {str(encoding.name) for encoding in encodings}
    if len(feature_names) > 1:
        raise ValueError(
            f"One plot shows one feature, but these results are for {', '.join(sorted(feature_names))}. "
            "Plot them separately."
        )
    if len({(encoding.kind, encoding.categories) for encoding in encodings}) < 2:
        return list(results)
    common_encoding = _merge_encodings(encodings)
    return [
        replace(result, curve=_reencode_result(result.curve, common_encoding))
        if isinstance(result, Region)
        else _reencode_result(result, common_encoding)
        for result in results
    ]


def _merge_encodings(encodings: list[FeatureEncoding]) -> FeatureEncoding:
    numeric_encodings = [encoding for encoding in encodings if not encoding.is_categorical]
    if not numeric_encodings:
        return _merge_categorical_encodings(encodings)
    # A column of numbers may be categorical for one model and numeric for another.
    codes = [
        code for encoding in encodings if encoding.is_categorical for code in encoding.raw_codes or encoding.categories
    ]
    kinds = {encoding.kind for encoding in numeric_encodings}
    if codes:
        kinds.add("number")
    if len(kinds) > 1 or not all(isinstance(code, Real) for code in codes):
        raise ValueError(
            f"These results have different kinds of {encodings[0].name!r}. "
            "Give that column the same dtype in their tables."
        )
    return numeric_encodings[0]


def _merge_categorical_encodings(encodings: list[FeatureEncoding]) -> FeatureEncoding:
    """Return one of ``encodings`` if it has all the categories, and otherwise an unordered encoding of their union."""
    categories = tuple(dict.fromkeys(category for encoding in encodings for category in encoding.categories))
    largest_encoding = max(encodings, key=lambda encoding: len(encoding.categories))
    if len(largest_encoding.categories) == len(categories):
        return largest_encoding
    return replace(
        encodings[0], categories=categories, raw_codes=(), min_value=0, max_value=len(categories) - 1, is_ordered=False
    )


def _reencode_result[ResultT: FeatureResult](result: ResultT, common_encoding: FeatureEncoding) -> ResultT:
    encoding = result.scale
    if not encoding.is_categorical or encoding.categories == common_encoding.categories:
        return result
    categories = encoding.categories
    if not common_encoding.is_categorical and encoding.raw_codes:
        categories = encoding.raw_codes
    # A missing value maps to index -1, and so to the appended NaN.
    lookup_table = np.append(common_encoding.encode_values(categories, "grid"), np.nan)

    def reencode_values(encoded_values: FloatArray | float) -> FloatArray:
        return lookup_table[np.nan_to_num(np.asarray(encoded_values), nan=-1).astype(int)]

    anchor = result.encoded_anchor
    if isinstance(result, Profile):
        result = replace(result, encoded_own_value=float(reencode_values(result.encoded_own_value)))
    return replace(
        result,
        scale=common_encoding,
        positions=reencode_values(result.positions),
        data=result.data.remap_encoded_values(reencode_values),
        encoded_anchor=None if anchor is None else float(reencode_values(anchor)),
    )
