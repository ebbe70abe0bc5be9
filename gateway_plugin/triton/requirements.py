"""The packages that the models import, for a Python other than this one."""

from importlib.metadata import distributions, version

# Under numpy 2, Triton's Python backend loads the models and then returns empty tensors.
_NUMPY = "numpy>=1.26,<2"
_LIBRARIES = ("orjson", "pydantic", "pyyaml", "safetensors", "tokenizers")
_GPU_RUNTIME = "onnxruntime-gpu"


def local_requirements() -> list[str]:
    runtime = _installed_runtime()
    return [*_libraries(), f"{runtime}<={version(runtime)}"]


def container_requirements() -> list[str]:
    newest = version(_installed_runtime())
    return [
        *_libraries(),
        f'{_GPU_RUNTIME}<={newest}; platform_machine == "x86_64"',
        f'onnxruntime<={newest}; platform_machine != "x86_64"',
    ]


def _libraries() -> list[str]:
    """The versions installed here, so that both engines agree, unless numpy 1 rules them out."""
    return [_NUMPY, *(f"{name}<={version(name)}" for name in _LIBRARIES)]


def _installed_runtime() -> str:
    return _GPU_RUNTIME if any(distributions(name=_GPU_RUNTIME)) else "onnxruntime"
