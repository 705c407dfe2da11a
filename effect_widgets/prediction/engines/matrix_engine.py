"""The base class of the engines that compute on a preprocessed numeric matrix."""

from effect_widgets._typing import FloatArray, IntArray
from effect_widgets.prediction.cost_model import CostModel
from effect_widgets.prediction.engines.link_functions import LinkFunction, apply_identity_link
from effect_widgets.prediction.engines.preprocessing.preprocessor import ColumnwisePreprocessor
from effect_widgets.prediction.engines.protocol import Query

_CELLS_PER_BATCH = 2**22


class MatrixEngine:
    """The base class of closed-form engines, which compute scores from a matrix and apply a link function."""

    name: str
    calls_model = False
    tolerance = 1e-10
    """The allowed difference between the model's rounded predictions and exact arithmetic."""

    def __init__(self, preprocessor: ColumnwisePreprocessor, output_count: int) -> None:
        self.preprocessor = preprocessor
        self.output_count = output_count
        self.link_function: LinkFunction = apply_identity_link
        self.cost_model = CostModel(10_000, 2e-4)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        raise NotImplementedError

    def compute_rows_per_batch(self, query: Query) -> int:
        return max(_CELLS_PER_BATCH // (query.slot_count * self.output_count), 1)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> None:
        """Return None, because finding duplicate rows would cost more than predicting them."""
