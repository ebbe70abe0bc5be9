"""Writes a model repository that needs no installed Assay."""

import compileall
import json
import shutil
from pathlib import Path

from gateway_plugin.errors import InvalidInput
from gateway_plugin.triton.requirements import container_requirements
from gateway_plugin.triton.wire import ROUTER_MODEL

_PACKAGE = Path(__file__).parent.parent
_SOURCE = _PACKAGE.parent / "model_repository"
_CACHES = shutil.ignore_patterns("__pycache__")
# Triton takes every folder at the top for a model, so the code lives inside one of them.
_CODE = Path(ROUTER_MODEL, "1", _PACKAGE.name)


def export_repository(folder: Path, artifacts: Path | None, instances: int) -> None:
    """With a copy of the code and the starter. `artifacts` is the store as the server sees it."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InvalidInput(f"{folder} is in use: export to a new or empty folder")
    if folder.resolve().is_relative_to(_PACKAGE.resolve()):
        raise InvalidInput(f"{folder} is inside Assay's own code, which the export copies")
    if artifacts and not str(artifacts).isascii():
        raise InvalidInput(f"Triton's Python opens only ASCII paths: mount {artifacts} at one")
    _write_models(folder, artifacts, instances)
    shutil.copytree(_PACKAGE, folder / _CODE, ignore=_CACHES)
    requirements = "\n".join(container_requirements()) + "\n"
    (folder / "requirements.txt").write_text(requirements, encoding="utf-8")


def link_repository(folder: Path, artifacts: Path, instances: int) -> None:
    """For a server on this machine: the installed code stands in for a copy."""
    _write_models(folder, artifacts, instances)
    # In poll mode, Triton would take the bytecode that it writes itself for a change, and reload.
    compileall.compile_dir(folder, quiet=2)
    (folder / _CODE).symlink_to(_PACKAGE)


def _write_models(folder: Path, artifacts: Path | None, instances: int) -> None:
    shutil.copytree(_SOURCE, folder, ignore=_CACHES, dirs_exist_ok=True)
    for path in folder.glob("*/config.pbtxt"):
        config = path.read_text(encoding="utf-8").replace("count: 1,", f"count: {instances},")
        if artifacts:
            value = json.dumps(str(artifacts))
            config += f'\nparameters {{ key: "artifacts", value {{ string_value: {value} }} }}\n'
        path.write_text(config, encoding="utf-8")
        if path.parent.name != ROUTER_MODEL:
            (path.parent / "1" / _PACKAGE.name).symlink_to("../.." / _CODE)
