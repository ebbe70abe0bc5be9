"""Takes a torch module to ONNX, shrinks it to int8, and checks that it is still the same model."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from gateway_plugin.errors import BadArtifact
from gateway_plugin.numeric.onnx_session import open_session

Inputs = Mapping[str, torch.Tensor]
_OPSET = 17


def export(module: torch.nn.Module, example: Inputs, path: Path, output: str = "output") -> None:
    """Write `module`, which takes `example`'s tensors in that order and returns one tensor.

    The first two axes of each input, batch and length, stay free.
    """
    axes = {name: {0: "batch", 1: "length"} for name in example}
    with _quietly():
        # Tracing takes a second or two, where the dynamo exporter takes most of a minute.
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=[output],
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )


def quantize(source: Path, target: Path) -> None:
    """Store weights and embeddings as int8.

    Activations are scaled over the whole input, so a row's result depends on its batch mates
    unless rows run one at a time. Weights keep to 7 bits, which cannot overflow on a processor
    without VNNI.
    """
    with _quietly():
        quantize_dynamic(
            source,
            target,
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )


def check_parity(
    module: torch.nn.Module, path: Path, samples: Iterable[Inputs], tolerance: float = 2e-3
) -> None:
    """Raise unless the file gives what the module gives, on each of `samples`."""
    session = open_session(path)
    for sample in samples:
        with torch.no_grad():
            expected = module.eval()(*sample.values()).numpy()
        found = session.run(None, {name: value.numpy() for name, value in sample.items()})[0]
        gap = float(np.abs(found - expected).max())
        if not gap <= tolerance:
            raise BadArtifact(f"the ONNX export differs from the trained model by {gap:.2g}")


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide advice meant for the authors of the model's code. `check_parity` is the safeguard."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
