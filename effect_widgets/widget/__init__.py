"""The interactive widgets. Data flows control → state → plan → results → scene → canvas."""

import warnings

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # Importing bqscales triggers one in traitlets.
    import bqplot  # noqa: F401
