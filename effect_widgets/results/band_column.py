"""The column that names the band of a frame with ``lower`` and ``upper``."""

from functools import lru_cache

import numpy as np
import pandas as pd


@lru_cache(maxsize=64)
def _create_band_dtype(band: str) -> pd.CategoricalDtype:
    """Create the dtype once for each band, which is also what makes concatenating the columns fast."""
    return pd.CategoricalDtype([band])


def build_band_column(band: str, record_count: int) -> pd.Categorical:
    """Repeat the description ``band`` at one byte for each record."""
    return pd.Categorical.from_codes(
        np.zeros(record_count, dtype=np.int8), dtype=_create_band_dtype(band), validate=False
    )
