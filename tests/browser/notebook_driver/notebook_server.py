"""A real notebook server on loopback, with its files in a temporary directory."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import nbformat
import psutil

from tests.browser.notebook_driver.notebook_page import ClassicNotebookPage, NotebookPage

STARTUP_TIMEOUT_SECONDS = 60


class _AppConfig(NamedTuple):
    module_name: str
    config_class_name: str | None
    notebook_route: str


_APP_CONFIGS = {
    "lab": _AppConfig("jupyterlab", "LabApp", "lab/workspaces/w{notebook_number}/tree"),
    "notebook": _AppConfig("notebook", "JupyterNotebookApp", "notebooks"),
    "nbclassic": _AppConfig("nbclassic", None, "notebooks"),
    "voila": _AppConfig("voila", None, "voila/render"),
}


def _write_lab_settings(settings_directory, use_subshells):
    settings_by_plugin = {
        "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
        "@jupyterlab/apputils-extension/kernels-settings": {
            "commsOverSubshells": "perCommTarget" if use_subshells else "disabled"
        },
    }
    for plugin, settings in settings_by_plugin.items():
        path = settings_directory / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))


def _find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_port_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class NotebookServer:
    """A notebook server in a subprocess. ``app`` is "lab", "notebook", "nbclassic" or "voila"."""

    def __init__(
        self,
        app="lab",
        use_subshells=False,
        environment_variables=None,
        python_executable=sys.executable,
        extra_arguments=(),
    ):
        self.app = app
        self.token = secrets.token_hex(8)
        self._notebook_count = 0
        self.temp_directory = Path(tempfile.mkdtemp())
        self.notebook_directory = self.temp_directory / "notebooks"
        self.notebook_directory.mkdir()
        _write_lab_settings(self.temp_directory / "settings", use_subshells)
        port = _find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        log_path = self.temp_directory / "server.log"
        with open(log_path, "wb") as log_file:
            self._process = subprocess.Popen(
                [python_executable, "-m", *self._build_command(), f"--port={port}", "--no-browser", *extra_arguments],
                cwd=self.notebook_directory,
                env=os.environ | self._get_directory_variables() | (environment_variables or {}),
                stdout=log_file,
                stderr=log_file,
            )
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not _is_port_open(port):
            if time.monotonic() > deadline:
                raise RuntimeError(
                    f"The {app} server did not start within {STARTUP_TIMEOUT_SECONDS} s:\n{log_path.read_text()}"
                )
            time.sleep(0.1)

    def _build_command(self):
        """Return the app's module name, followed by the arguments that are specific to the app."""
        config = _APP_CONFIGS[self.app]
        if self.app == "voila":
            return [config.module_name, str(self.notebook_directory), "--Voila.ip=127.0.0.1", f"--token={self.token}"]
        command = [config.module_name, "--ip=127.0.0.1", "--allow-root", f"--IdentityProvider.token={self.token}"]
        if config.config_class_name:
            command.append(f"--{config.config_class_name}.expose_app_in_browser=True")
        return command

    def _get_directory_variables(self):
        """Return the environment variables that redirect Jupyter's files to ``temp_directory``."""
        subdirectories = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        }
        return {variable: str(self.temp_directory / name) for variable, name in subdirectories.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        children = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.wait()
        for child in children:
            if child.is_running():
                child.kill()
        shutil.rmtree(self.temp_directory, ignore_errors=True)

    def list_kernel_processes(self):
        """Return the server's child processes, excluding zombies."""
        children = psutil.Process(self._process.pid).children()
        return [child for child in children if child.status() != psutil.STATUS_ZOMBIE]

    def _send_api_request(self, path, method="GET"):
        request = urllib.request.Request(f"{self.url}/api/{path}?token={self.token}", method=method)
        with urllib.request.urlopen(request) as response:
            return response.read()

    def _delete_sessions(self, file_name):
        for session in json.loads(self._send_api_request("sessions")):
            if session["path"] == file_name:
                self._send_api_request(f"sessions/{session['id']}", "DELETE")

    def add_notebook(self, notebook):
        """Write ``notebook``, a ``NotebookNode`` or a sequence of cell sources, and return its file name and URL."""
        self._notebook_count += 1
        file_name = f"notebook{self._notebook_count}.ipynb"
        if not isinstance(notebook, nbformat.NotebookNode):
            metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
            cells = [nbformat.v4.new_code_cell(source) for source in notebook]
            notebook = nbformat.v4.new_notebook(cells=cells, metadata=metadata)
        nbformat.write(notebook, self.notebook_directory / file_name)
        route = _APP_CONFIGS[self.app].notebook_route.format(notebook_number=self._notebook_count)
        return file_name, f"{self.url}/{route}/{file_name}?token={self.token}"

    @contextmanager
    def open_notebook(
        self, chromium, *cells, notebook=None, width=1080, height=1000, device_scale_factor=1, run_cells=True
    ):
        """Open ``notebook``, or a new notebook of ``cells``, in a new browser context, and yield its page."""
        file_name, url = self.add_notebook(notebook or cells)
        context = chromium.new_context(
            viewport={"width": width, "height": height}, device_scale_factor=device_scale_factor
        )
        page_class = ClassicNotebookPage if self.app == "nbclassic" else NotebookPage
        try:
            page = page_class(context.new_page(), self.app, url)
            if run_cells and self.app != "voila":
                page.run_all_cells()
            yield page
        finally:
            context.close()
            if self.app != "voila":
                self._delete_sessions(file_name)
