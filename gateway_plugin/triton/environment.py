"""A Python environment with Triton in it, from NVIDIA's `nvidia-pytriton` wheel."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from gateway_plugin.errors import Unavailable
from gateway_plugin.fileio.atomic import locked
from gateway_plugin.fileio.home import assay_home
from gateway_plugin.triton.requirements import local_requirements

_WHEEL = "nvidia-pytriton==0.7.0"
_OLDEST_GLIBC = (2, 35)
_NEWEST_PYTHON = (3, 12)
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_CONTAINER = "Use NVIDIA's container instead: `assay triton export DIR` writes its repository."


@dataclass(frozen=True)
class Environment:
    root: Path

    @property
    def triton(self) -> Path:
        return self.root / f"lib/python{_PYTHON}/site-packages/pytriton/tritonserver"

    def command(self) -> list[str]:
        backends = self.triton / "backends"
        return [
            str(self.triton / "bin/tritonserver"),
            f"--backend-directory={backends}",
            # The configurations are complete, and completing them imports every model twice.
            "--disable-auto-complete-config",
        ]

    def variables(self) -> dict[str, str]:
        """The backend takes its packages from the first `python3` on the PATH."""
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}
        for name, first in (("PATH", self.root / "bin"), ("LD_LIBRARY_PATH", _libpython().parent)):
            variables[name] = os.pathsep.join(filter(None, [str(first), variables.get(name)]))
        # Triton scales by instances, and a thread pool in each would only fight the others.
        return {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"} | variables


def prepare_environment() -> Environment:
    """The one under `$ASSAY_HOME` for this Python and these libraries, built if it is missing."""
    if obstacle := _obstacle():
        raise Unavailable(f"Triton cannot run here: {obstacle}. {_CONTAINER}")
    requirements = local_requirements()
    identity = "\n".join([sys.base_prefix, _PYTHON, _WHEEL, *requirements])
    folder = assay_home().absolute() / "triton"
    environment = Environment(folder / hashlib.sha256(os.fsencode(identity)).hexdigest()[:12])
    finished = environment.root / "finished"
    with locked(folder):
        if not finished.exists():
            _build(environment, requirements)
            finished.touch()
    return environment


def _obstacle() -> str | None:
    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        return "it needs Linux on x86_64 or aarch64"
    libc, release = platform.libc_ver()
    if libc != "glibc" or tuple(map(int, release.split(".")[:2])) < _OLDEST_GLIBC:
        return "it needs glibc 2.35 or later"
    if sys.version_info[:2] > _NEWEST_PYTHON:
        return f"it needs numpy 1, which is built for Python 3.11 and 3.12, and this is {_PYTHON}"
    if not _libpython().exists():
        return f"it needs Python's shared library, and {_libpython()} is missing"
    return None


def _libpython() -> Path:
    name = f"libpython{_PYTHON}.so.1.0"
    folder = Path(sysconfig.get_config_var("LIBDIR") or "")
    # Debian keeps it one level down, in a folder named for the architecture.
    return next(folder.glob(f"*-linux-gnu/{name}"), folder / name)


def _build(environment: Environment, requirements: list[str]) -> None:
    root, triton = environment.root, environment.triton
    print(f"assay: installing Triton in {root}, which takes about a minute", file=sys.stderr)
    install = [f"{root}/bin/python", "-I", "-m", "pip", "install", "--quiet", "--no-compile"]
    _run([sys.executable, "-m", "venv", "--clear", str(root)])
    _run([*install, *requirements])
    # Only the server is wanted, and not the Python library around it.
    _run([*install, "--no-deps", _WHEEL])
    stub = triton / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub"
    shutil.copy(stub, triton / "backends/python")


def _run(command: list[str]) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.stderr.buffer.write(done.stdout)
        raise Unavailable(f"installing Triton failed, for the reason above. {_CONTAINER}")
