"""Loading of the numba kernel with a cold, corrupt or unwritable cache. Each test compiles it in a subprocess."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import effect_widgets
from effect_widgets.prediction.engines.trees import warmup
from tests.support.waiting import wait_until

COMPILE_TIMEOUT_SECONDS = 280

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3 * COMPILE_TIMEOUT_SECONDS)]

SMALL_WORKLOAD_SCRIPT = """
import sys
from sklearn.ensemble import RandomForestRegressor
from effect_widgets import Explainer, datasets
X, y = datasets.load_concrete()
explainer = Explainer(RandomForestRegressor(3).fit(X, y), X[:50])
generic_values = explainer.pdp("age").values
print([name for name in ("numba", "ipywidgets", "bqplot", "matplotlib") if name in sys.modules])
print(explainer.engine.name, abs(explainer.pdp("age").values - generic_values).max() < 1e-12)
"""

# The optional arguments are the number of seconds to wait for the kernel, and a value for sys.executable.
COLD_CACHE_SCRIPT = """
import sys
import time
from pathlib import Path
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from effect_widgets import Explainer, datasets
from effect_widgets.prediction.engines.trees import warmup
sys.path.append(Path("not a string"))
if sys.argv[2:]:
    sys.executable = sys.argv[2]
X, y = datasets.load_concrete()
model = RandomForestRegressor(60).fit(X, y)
explainer = Explainer(model, X)
generic_pdp = explainer.pdp("cement", grid=100)
explainer.pdp("water", grid=100)
print(explainer.scope.handle.predictor.engine_selector.engine_choice)
if sys.argv[1:]:
    timeout_seconds = float(sys.argv[1])
    deadline = time.monotonic() + timeout_seconds
    # Poll, because wait_until_loaded would compile in this process if a busy machine starved the child process.
    while not warmup.KERNEL_LOADER.is_finished:
        assert time.monotonic() < deadline, f"The kernel was not loaded after {timeout_seconds} s."
        time.sleep(0.1)
    from effect_widgets.prediction.engines.trees import kernel
    function = kernel.traverse_with_row_lists
    load_count = sum(function.stats.cache_hits.values())
    print(load_count, len(function.signatures) - load_count)
    tree_pdp = explainer.pdp("cement", grid=100)
    engine_choice = explainer.scope.handle.predictor.engine_selector.engine_choice
    print(np.allclose(tree_pdp.values, generic_pdp.values), engine_choice.name)
"""

USER_FUNCTION_SCRIPT = """
import gc
import numba
import numpy as np
print("numba.np.linalg" in sys.modules, gc.isenabled())
print(numba.njit(lambda size: np.arange(size).cumsum().sum())(4))
"""

WAIT_FOR_CHILD_SCRIPT = """
while warmup._compiler_process is None and not warmup.KERNEL_LOADER.is_finished:
    time.sleep(0.01)
"""


def run_script(script, environment, *arguments, cwd=None):
    """Run ``script`` with the additional variables in ``environment``, and return its standard output."""
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, cwd=cwd, env=os.environ | environment, text=True)


def test_read_only_install_works_and_defers_imports(tmp_path):
    package_directory = tmp_path / "effect_widgets"
    shutil.copytree(
        Path(effect_widgets.__file__).parent, package_directory, ignore=shutil.ignore_patterns("__pycache__")
    )
    # A regular file at the path of each cache directory prevents even root from writing there.
    blocked_path = package_directory / "prediction" / "engines" / "trees" / "__pycache__"
    blocked_path.touch()
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked_path))
    output = run_script(SMALL_WORKLOAD_SCRIPT, environment, cwd=tmp_path)
    assert output.splitlines() == ["[]", "tree True"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_corrupt_kernel_cache_is_rebuilt(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    run_script(SMALL_WORKLOAD_SCRIPT, environment)
    for path in [*tmp_path.rglob("*traverse_with_row_lists*.nbi"), *tmp_path.rglob("*accumulate*.nbc")]:
        path.write_bytes(path.read_bytes()[:40])
    rebuild_output = run_script(SMALL_WORKLOAD_SCRIPT, environment)
    cached_output = run_script(SMALL_WORKLOAD_SCRIPT, environment)
    assert "data saved" in rebuild_output
    assert "data saved" not in cached_output
    assert rebuild_output.splitlines()[-1] == "tree True"
    assert cached_output.splitlines()[-1] == "tree True"


def test_cached_kernel_skips_registries_and_leaves_numba_usable():
    warmup.load_kernel()
    output = run_script(SMALL_WORKLOAD_SCRIPT + USER_FUNCTION_SCRIPT, {})
    assert output.splitlines() == ["[]", "tree True", "False True", "10"]


def test_cold_cache_uses_generic_engine_during_compilation(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    expected_lines = ["None", "1 0", "True tree"]  # Loaded once and never compiled here: a child process did that.
    assert run_script(COLD_CACHE_SCRIPT, environment, str(COMPILE_TIMEOUT_SECONDS)).splitlines() == expected_lines
    wait_until(lambda: any(tmp_path.glob("*/*weighted_median*.nbi")), COMPILE_TIMEOUT_SECONDS)

    # The files are now up to date, but are of no use to another CPU.
    environment["NUMBA_CPU_NAME"] = "generic"
    assert run_script(COLD_CACHE_SCRIPT, environment, str(COMPILE_TIMEOUT_SECONDS)).splitlines() == expected_lines


def test_script_exits_before_its_child_has_compiled(tmp_path):
    run_script(COLD_CACHE_SCRIPT + WAIT_FOR_CHILD_SCRIPT, {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert not list(tmp_path.glob("*/*weighted_median*.nbi"))
    wait_until(lambda: any(tmp_path.glob("*/*weighted_median*.nbi")), COMPILE_TIMEOUT_SECONDS)


def test_failing_child_falls_back_to_compiling_needed_part_on_thread(tmp_path):
    executable = tmp_path / "python"
    executable.symlink_to(shutil.which("false"))
    environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    output = run_script(COLD_CACHE_SCRIPT, environment, str(COMPILE_TIMEOUT_SECONDS), str(executable))
    assert output.splitlines() == ["None", "0 1", "True tree"]
    assert not list(tmp_path.glob("*/*bitset*.nbi"))
