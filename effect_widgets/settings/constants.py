"""The limits of the options, and the labels of their choices."""

from effect_widgets.effects.local.single_row import NOTABLE_ROW_LABELS

MAX_GRID_SIZE = 1_000
DEFAULT_MAX_LINES = 300
MAX_PINNED_ROWS = 4
MAX_SERIES_COUNT = 30
"""The number of models, segments or outputs that one plot can distinguish."""

FEATURES_PER_PAGE = 12
RANK_BY_LABELS = {
    "pdp": "PDP",
    "ale": "ALE",
    "heterogeneity": "how much the rows disagree",
    "row": "what moves this row",
    "findings": "findings",
    "difference": "difference",
}
GO_TO_LABELS = NOTABLE_ROW_LABELS
