"""Distribution of the generic engine's batches over joblib workers, each of which receives the model only once."""

from collections import OrderedDict
from functools import cached_property
from uuid import uuid4

import cloudpickle
import joblib
import numpy as np

from effect_widgets._typing import FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines.generic import MAX_BATCH_VALUES, GenericEngine, PredictFunction
from effect_widgets.prediction.engines.protocol import Query

_TASKS_PER_WORKER = 2
_MAX_MODELS_PER_WORKER = 4
_worker_models: OrderedDict[str, PredictFunction] = OrderedDict()
"""In a worker process, the models that it has received, by identifier."""


def _predict_in_worker(task: tuple[str, bytes | None, NativeTable]) -> FloatArray | None:
    """Return the predictions, or None if the worker lacks the model and the task must be resent with it."""
    model_id, pickled_model, table = task
    predict = _worker_models.get(model_id)
    if predict is None:
        if pickled_model is None:
            return None
        predict = cloudpickle.loads(pickled_model)
        _worker_models[model_id] = predict
        while len(_worker_models) > _MAX_MODELS_PER_WORKER:
            _worker_models.popitem(last=False)
    return predict(table)


class ParallelEngine:
    """The generic engine, with each batch divided among workers."""

    calls_model = True
    tolerance = 0.0

    def __init__(self, local_engine: GenericEngine, n_jobs: int) -> None:
        self.local_engine = local_engine
        self.n_jobs = n_jobs
        self.name = local_engine.name
        self.cost_model = local_engine.cost_model
        self._model_id = uuid4().hex
        self._has_sent_model = False

    @cached_property
    def _pickled_model(self) -> bytes:
        return cloudpickle.dumps(self.local_engine.predict_table)

    def compute_rows_per_batch(self, query: Query) -> int:
        cells_per_worker = MAX_BATCH_VALUES // len(self.local_engine.table_adapter.column_names)
        return max(cells_per_worker * joblib.effective_n_jobs(self.n_jobs) // query.slot_count, 1)

    def find_duplicate_rows(self, query: Query, row_indices: IntArray) -> IntArray | None:
        return self.local_engine.find_duplicate_rows(query, row_indices)

    def predict_into(self, query: Query, row_indices: IntArray, out: FloatArray) -> None:
        worker_count = joblib.effective_n_jobs(self.n_jobs)
        task_count = min(len(row_indices), _TASKS_PER_WORKER * worker_count)
        if min(worker_count, task_count) == 1:
            self.local_engine.predict_into(query, row_indices, out)
            return
        pending_chunks = np.array_split(np.arange(len(row_indices)), task_count)
        # The model is included only when a worker may lack it: at first, and after a worker returns None. It is not
        # scattered in advance, because scattered data is lost with the worker that holds it.
        should_send_model = not self._has_sent_model
        while pending_chunks:
            if should_send_model:
                chunks = pending_chunks[:worker_count]
            else:
                chunks = pending_chunks
            results = self._predict_chunks(query, row_indices, chunks, should_send_model)
            self._has_sent_model = True
            rejected_chunks = []
            for chunk, predictions in zip(chunks, results, strict=True):
                if predictions is None:
                    rejected_chunks.append(chunk)
                else:
                    out[:, :, chunk] = predictions.reshape(*out.shape[:2], -1)
            pending_chunks = rejected_chunks + pending_chunks[len(chunks) :]
            should_send_model = bool(rejected_chunks)

    def _predict_chunks(
        self, query: Query, row_indices: IntArray, chunks: list[np.ndarray], should_send_model: bool
    ) -> list[FloatArray | None]:
        """Run one task for each of ``chunks``, which are arrays of indices into ``row_indices``."""
        pickled_model = self._pickled_model if should_send_model else None

        def build_table(chunk: IntArray) -> NativeTable:
            point_indices = query.select_rows(chunk).compute_point_indices(len(chunk))
            return self.local_engine.table_adapter.build_edited_table(row_indices[chunk], query.edits, point_indices)

        return joblib.Parallel(self.n_jobs, batch_size=1)(
            joblib.delayed(_predict_in_worker)((self._model_id, pickled_model, build_table(chunk))) for chunk in chunks
        )
