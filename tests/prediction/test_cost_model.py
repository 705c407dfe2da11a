"""Batch sizes and time estimates after calls of unrepresentative duration."""

import pytest

from effect_widgets.prediction.cost_model import CostModel


def test_cost_model_ignores_latency_outlier():
    """A slow first call must not be taken for overhead that justifies a long batch."""
    cost_model = CostModel(12, 0.003)
    cost_model.record_call(50, 50 / 20_000)
    assert cost_model.estimate_cell_count(0.08) / 20_000 <= 0.25
    cost_model.record_call(1, 1 / 20_000)
    assert cost_model.estimate_seconds(20_000) == pytest.approx(1)


def test_batch_size_recovers_after_slow_response():
    cost_model = CostModel(12, 2.0)
    cost_model.record_call(3000, 9.0)
    reduced_cell_count = cost_model.estimate_cell_count(0.08)
    cost_model.record_call(reduced_cell_count, 2.01)
    assert cost_model.estimate_cell_count(0.08) >= 8 * reduced_cell_count
