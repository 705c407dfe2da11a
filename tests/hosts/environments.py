"""Virtual environments with a notebook host's package versions, into which pip then installs effect_widgets."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
REPO2DOCKER_REQUIREMENT = "jupyter-repo2docker==2026.12.0"


@dataclass
class VirtualEnvironment:
    """A virtual environment, and the packages that the last ``install_with_pip`` removed or replaced."""

    directory: Path
    replaced_packages: frozenset[str] = frozenset()

    @property
    def python_executable(self):
        return str(self.directory / "bin" / "python")

    @property
    def environment_variables(self):
        return {"PATH": f"{self.directory / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run_command(self, *command, cwd=REPOSITORY_ROOT):
        """Run ``command`` with this environment first on PATH, assert that it succeeds, and return its stdout."""
        process = subprocess.run(
            command, cwd=cwd, env=os.environ | self.environment_variables, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout[-6000:] + process.stderr[-6000:]
        return process.stdout

    def install_with_uv(self, *arguments):
        self.run_command(sys.executable, "-m", "uv", "pip", "install", "--python", self.python_executable, *arguments)

    def list_packages(self):
        return frozenset(self.run_command("pip", "list", "--format=freeze").lower().split())

    def install_with_pip(self, *arguments):
        initial_packages = self.list_packages()
        self.run_command("pip", "install", *arguments)
        self.replaced_packages = initial_packages - self.list_packages()


@contextmanager
def _create_empty_environment(python_version):
    with TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "uv", "venv", "--quiet", "--seed", "--python", python_version, directory]
        subprocess.run(command, env=os.environ | {"PYENV_VERSION": python_version}, check=True)
        yield VirtualEnvironment(Path(directory))


@contextmanager
def create_pinned_environment(host, python_version):
    """Yield an environment with the versions in ``<host>.txt``, and then effect_widgets installed."""
    with _create_empty_environment(python_version) as environment:
        environment.install_with_uv("--requirements", str(Path(__file__).with_name(f"{host}.txt")))
        environment.install_with_pip(".")
        yield environment


@contextmanager
def create_binder_environment():
    """Yield an environment with the versions in repo2docker's lock file, and then ``binder/`` installed."""
    python_version = (REPOSITORY_ROOT / "binder" / "runtime.txt").read_text().strip().removeprefix("python-")
    with _create_empty_environment(python_version) as environment:
        tool_directory = environment.directory / "repo2docker"
        environment.install_with_uv("--no-deps", "--target", str(tool_directory), REPO2DOCKER_REQUIREMENT)
        lock_path = tool_directory / "repo2docker/buildpacks/conda" / f"environment.py-{python_version}-linux-64.lock"
        # Each line is a URL that ends in name-version-build. Its Python packages have the same names on PyPI.
        pins = re.findall(r"/([a-z][\w-]+)-([\d.]+(?:post\d+)?)-py\w+\.(?:conda|tar)", lock_path.read_text())
        # certifi contains only certificates, and a mirror may lack its latest release.
        constraints_path = environment.directory / "constraints.txt"
        constraints_path.write_text("".join(f"{name}=={version}\n" for name, version in pins if name != "certifi"))
        requirements = ["jupyterlab", "notebook", "ipywidgets", "nbval"]
        environment.install_with_uv("--constraints", str(constraints_path), *requirements)
        environment.install_with_pip("--requirement", "binder/requirements.txt")
        environment.run_command("binder/postBuild")
        yield environment
