"""Writes a trained network as a tier: ONNX, in int8 where that costs no accuracy."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from gateway_plugin.judging.views import View, parse_query, windows
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.numeric.onnx_session import open_session
from trainers.exporting import onnx as onnx_export
from trainers.judges.networks import signals
from trainers.judges.rows import Row
from trainers.judges.statistics import pearson
from trainers.judges.training import TrainedTier
from trainers.reports.progress import note

_PARITY_ROWS = 8
_INT8_ROWS = 300
_INT8_AGREEMENT = 0.98
_INT8_LOSS = 0.01
_TRACED = View("Who wrote it?", "Ada wrote it.", "It was written by Ada in the spring.")


class _SignalsModule(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor, marks: torch.Tensor) -> torch.Tensor:
        return signals(self.network(ids, marks), marks)


def export_tier(trained: TrainedTier, validation: Sequence[Row], folder: Path, int8: bool) -> str:
    """Write the tier's files into `folder`, and return the precision that was kept."""
    rows = validation[:: max(1, len(validation) // _INT8_ROWS)]
    views = [parse_query(row.query).view(windows(row.output)[0]) for row in rows]
    traced, *samples = (_inputs(trained, view) for view in (_TRACED, *views))
    module = _SignalsModule(trained.network)
    folder.mkdir()
    trained.encoder.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    with tempfile.TemporaryDirectory() as scratch:
        full, small = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
        onnx_export.export(module, traced, full)
        onnx_export.check_parity(module, full, samples[:: max(1, len(samples) // _PARITY_ROWS)])
        if int8:
            onnx_export.quantize(full, small)
            int8 = _int8_is_accurate(_quality(full, samples), _quality(small, samples), rows)
        shutil.copyfile(small if int8 else full, folder / "model.onnx")
    return "int8" if int8 else "fp32"


def _inputs(trained: TrainedTier, view: View) -> onnx_export.Inputs:
    tokens = trained.encoder.encode(view)
    return {"ids": torch.tensor(tokens.ids[None]), "marks": torch.tensor(tokens.marks[None])}


def _quality(path: Path, samples: Sequence[onnx_export.Inputs]) -> Floats:
    session = open_session(path)
    feeds = ({name: value.numpy() for name, value in sample.items()} for sample in samples)
    return np.array([session.run(None, feed)[0][0, 0] for feed in feeds])


def _int8_is_accurate(full: Floats, small: Floats, rows: Sequence[Row]) -> bool:
    scores = np.array([row.score for row in rows])
    before, after = pearson(full, scores), pearson(small, scores)
    note(f"held-out Pearson of the network alone: {before:.3f} in fp32, {after:.3f} in int8")
    return before - after <= _INT8_LOSS and pearson(full, small) >= _INT8_AGREEMENT
