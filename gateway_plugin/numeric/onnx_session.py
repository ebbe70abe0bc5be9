"""Opens ONNX models for serving."""

from pathlib import Path
from typing import Any

import onnxruntime

_GPU = "CUDAExecutionProvider"
_ERRORS_ONLY = 3


def open_session(path: Path, threads: int = 1, device: int = 0) -> Any:
    """A thread-safe session, on GPU `device` where this build of onnxruntime has one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ERRORS_ONLY
    # A spinning worker takes a core from the event loop between requests.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    gpu = [(_GPU, {"device_id": device})] if _GPU in onnxruntime.get_available_providers() else []
    providers = [*gpu, "CPUExecutionProvider"]
    return onnxruntime.InferenceSession(path, options, providers=providers)
