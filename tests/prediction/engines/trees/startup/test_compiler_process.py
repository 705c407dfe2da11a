"""Starting the compiler process. A short script stands in for the compilation."""

import sys
from pathlib import Path

import pytest

from effect_widgets.prediction.engines.trees.startup import compiler_process
from effect_widgets.prediction.engines.trees.startup.compiler_process import start_compiler


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock.")
def test_one_compiler_runs_for_each_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler_process, "_SCRIPT", "import time; time.sleep(60)")
    child = start_compiler(["bitsets"], str(tmp_path))
    try:
        assert start_compiler(["bitsets"], str(tmp_path)) is None
    finally:
        child.kill()
        child.wait()
    monkeypatch.setattr(compiler_process, "_SCRIPT", "pass")
    assert start_compiler(["bitsets"], str(tmp_path)).wait() == 0


def test_compiler_receives_parts_and_string_import_paths(tmp_path, monkeypatch):
    (tmp_path / "only_on_this_path.py").touch()
    monkeypatch.setattr(sys, "path", [Path("not a string"), str(tmp_path), *sys.path])
    script = "import sys, only_on_this_path; assert sys.argv[1:] == ['row_lists', 'bitsets']"
    monkeypatch.setattr(compiler_process, "_SCRIPT", script)
    assert start_compiler(["row_lists", "bitsets"], str(tmp_path)).wait() == 0


@pytest.mark.parametrize("executable", ["/usr/bin/uwsgi", "", None])
def test_executable_other_than_python_is_not_started(tmp_path, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    with pytest.raises(OSError, match="Cannot compile with executable"):
        start_compiler(["bitsets"], str(tmp_path))
