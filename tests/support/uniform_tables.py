"""Tables of independent uniform features, for the tests of pairs, interactions and subgroups."""

import numpy as np
import pandas as pd

UNIFORM_TABLE = pd.DataFrame(np.random.default_rng(0).random((4000, 3)), columns=list("abc"))
TABLE_WITH_MISSING = UNIFORM_TABLE.assign(
    a=UNIFORM_TABLE.a.where(UNIFORM_TABLE.c > 0.5), kind=pd.Series(["p", "q", None, "q"] * 1000)
)
