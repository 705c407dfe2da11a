"""The process-wide limit on BLAS threads."""

from contextlib import ExitStack

import pytest

from effect_widgets import blas_threads


def get_thread_counts():
    return {library["num_threads"] for library in blas_threads._get_blas_controller().info()}


def test_limit_lasts_until_last_overlapping_context_exits():
    if not get_thread_counts():
        pytest.skip("threadpoolctl cannot control this BLAS library.")
    with blas_threads._get_blas_controller().limit(limits=2):
        expected = get_thread_counts()
        with ExitStack() as first_context:
            first_context.enter_context(blas_threads.limit_blas_threads())
            with blas_threads.limit_blas_threads():
                first_context.close()
                assert get_thread_counts() == {1}
        assert get_thread_counts() == expected
