"""Opens the quickstart, or runs the tests, in a virtual environment that it creates in .venv.

python run.py lab [JupyterLab's options]
python run.py test [pytest's options]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = REPOSITORY_ROOT / ".venv"
BIN_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
# The module and arguments of each task. A task's name is also the extra that it needs.
COMMANDS = {
    # In a container, the user is often root.
    "lab": ["jupyterlab", "--allow-root", "notebooks/1_quickstart.ipynb"],
    # loadscope keeps a notebook's cells, and a module's browser tests, in one worker. A later -m overrides this one.
    # Browser tests are idle for much of their time, so three workers fit on two cores.
    # Reordering would run last the modules with few tests, which are the longest.
    "test": ["pytest", "--numprocesses=3", "--dist=loadscope", "--no-loadscope-reorder", "-m", "not slow"],
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    task = sys.argv[1]
    python_executable = str(BIN_DIRECTORY / "python")
    if not BIN_DIRECTORY.exists():
        venv.create(VENV_DIRECTORY, with_pip=True)
    install_command = [python_executable, "-m", "pip", "install", "--quiet", "--editable", f".[{task}]"]
    if exit_code := subprocess.call(install_command, cwd=REPOSITORY_ROOT):
        return exit_code

    # Jupyter kernels find the environment's Python through PATH.
    environment_variables = os.environ | {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ.get('PATH', '')}"}
    if task == "test":
        # Otherwise each worker starts one OpenMP thread per core.
        environment_variables["OMP_NUM_THREADS"] = "1"
    task_command = [python_executable, "-m", *COMMANDS[task], *sys.argv[2:]]
    return subprocess.call(task_command, cwd=REPOSITORY_ROOT, env=environment_variables)


if __name__ == "__main__":
    sys.exit(main())
