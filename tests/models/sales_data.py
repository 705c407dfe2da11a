"""A table with integer store codes, which only a model's declarations identify as categories."""

import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
STORE_CODES = 100 + 97 * np.arange(60)
SALES = pd.DataFrame({"x": RNG.random(1800), "store": RNG.permutation(np.repeat(STORE_CODES, 30))})
STORE_EFFECT = SALES.store.map(dict(zip(STORE_CODES, 3 * RNG.normal(size=60), strict=True)))
