"""The child process that fills numba's cache, because compiling in this process would hold the GIL for seconds."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_SCRIPT = (
    "import os, sys; hasattr(os, 'nice') and os.nice(10); "
    "from effect_widgets.prediction.engines.trees.warmup import load_kernel; load_kernel(sys.argv[1:])"
)
LOCK_FILE_NAME = "kernel.lock"


def start_compiler(parts: Sequence[str], cache_directory: str | None) -> subprocess.Popen[bytes] | None:
    """Start a child that compiles ``parts`` in order, or return None if one is already running for ``cache_directory``.

    The child continues if this process exits first. Raise OSError if no child can fill the cache.
    """
    # In a frozen or embedding application, sys.executable is the application itself.
    if cache_directory is None or not Path(sys.executable or "").name.lower().startswith("python"):
        raise OSError(f"Cannot compile with executable={sys.executable!r} and {cache_directory=}.")
    import_paths = [path for path in sys.path if path and isinstance(path, str)]  # Imports ignore other entries too.
    with Path(cache_directory, LOCK_FILE_NAME).open("a") as lock_file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _SCRIPT, *parts],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[5]), *import_paths])},
            # A new process group does not receive a notebook's interrupts. In a new session, Linux would ignore nice.
            process_group=0,
            stdin=lock_file,  # The child holds the lock through this descriptor until it exits.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
