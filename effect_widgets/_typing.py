"""Type aliases for arrays and for duck-typed third-party objects."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
DecodedValues = np.ndarray | pd.Index
"""A feature's values in their original units. Dates and durations are an Index."""

type Estimator = Any
"""A model, transformer or booster of a third-party library. These share no base class, and are duck-typed."""
type NativeTable = Any
"""A table as a model receives it: a pandas or polars DataFrame, a numpy array or a sparse matrix."""
