"""statsmodels results."""

from effect_widgets.models.adapters.statsmodels.adapter import StatsmodelsAdapter

ADAPTER_CLASS = StatsmodelsAdapter
