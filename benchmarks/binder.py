"""Replays Binder's installation in a clean environment, and runs each notebook there on one core. Linux only.

Run from the repository root: python -m benchmarks.binder
"""

import os
from pathlib import Path
from time import perf_counter

from tests.hosts import environments

# Executes the notebook at argv[1], waits for its widgets, and prints the Jupyter kernel's peak memory in MB.
RUN_NOTEBOOK_CODE = """
import nbclient, nbformat, sys
notebook = nbformat.read(sys.argv[1], 4)
wait_code = '''from ipywidgets.widgets.widget import _instances
for widget in list(_instances.values()):
    if hasattr(widget, "wait"):
        widget.wait()'''
peak_memory_code = '''import resource
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)'''
notebook.cells += [nbformat.v4.new_code_cell(code) for code in (wait_code, peak_memory_code)]
print(nbclient.execute(notebook, cwd="notebooks").cells[-1].outputs[0].text)
"""


def main():
    with environments.create_binder_environment() as environment:
        os.sched_setaffinity(0, {0})
        print("| Notebook | Seconds | Peak memory, MB |\n|---|--:|--:|")
        for path in sorted(Path("notebooks").glob("*.ipynb")):
            start_time = perf_counter()
            peak_megabytes = environment.run_command("python", "-P", "-c", RUN_NOTEBOOK_CODE, path).strip()
            print(f"| {path.stem} | {perf_counter() - start_time:.0f} | {peak_megabytes} |", flush=True)


if __name__ == "__main__":
    main()
