import pytest
import torch

from gateway_plugin.errors import BadArtifact
from trainers.exporting.onnx import check_parity, export, quantize


def test_an_export_takes_any_shape_and_a_different_model_is_caught(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Embedding(500, 32), torch.nn.Linear(32, 4))
    full, small = tmp_path / "full.onnx", tmp_path / "small.onnx"
    export(module, {"ids": torch.zeros(1, 3, dtype=torch.long)}, full)
    samples = [{"ids": torch.randint(500, (5, 17))}]
    check_parity(module, full, samples)
    quantize(full, small)
    check_parity(module, small, samples, tolerance=0.1)
    assert small.stat().st_size < full.stat().st_size / 3
    module[1].bias.data += 0.01
    with pytest.raises(BadArtifact, match="differs from the trained model"):
        check_parity(module, full, samples)
