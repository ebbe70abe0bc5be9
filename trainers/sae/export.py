"""The language model as ONNX, with which the gateway finds a prompt's concepts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics.pairwise import paired_cosine_distances

from gateway_plugin.errors import BadArtifact
from gateway_plugin.profiles.concepts import ConceptSpace
from gateway_plugin.profiles.gaps import OnnxConceptEncoder
from trainers.exporting import onnx as onnx_export
from trainers.reports.progress import note
from trainers.sae.backbone import Backbone
from trainers.sae.scores import Activations

# One ONNX file holds 2 GB.
_MOST_PARAMETERS = 450_000_000
_SAMPLES = 16
_LEAST_AGREEMENT = 0.95


def export_encoder(
    backbone: Backbone,
    space: ConceptSpace,
    prompts: Sequence[str],
    activations: Activations,
    folder: Path,
) -> tuple[Path, float] | None:
    """The file, in int8 if that finds the same concepts, and its mean cosine to `activations`.

    The analysis does not need the file, so a model that cannot be exported gives None.
    """
    rows = np.flatnonzero(activations.sum(1)).tolist()
    rows = rows[:: len(rows) // _SAMPLES + 1]
    full, small = folder / "float32.onnx", folder / "int8.onnx"
    try:
        if sum(weights.numel() for weights in backbone.parameters()) > _MOST_PARAMETERS:
            raise BadArtifact("the model is too large for the gateway")
        ids = torch.from_numpy(space.tokenizer()(prompts[rows[0]]).ids)[None]
        example = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        onnx_export.export(backbone.cpu().float(), example, full)
        onnx_export.quantize(full, small)
        for path in (small, full):
            concepts = OnnxConceptEncoder(space, path)
            found = [concepts(prompts[row]) for row in rows]
            agreement = 1 - float(
                paired_cosine_distances(found, activations[rows].toarray()).mean()
            )
            if agreement >= _LEAST_AGREEMENT:
                return path, agreement
        raise BadArtifact(f"the export finds other concepts (cosine {agreement:.2f})")
    except Exception as error:  # Each architecture fails to export in a way of its own.
        cause = str(error).partition("\n")[0]
        note(f"no ONNX encoder, so the gateway will list gaps but not match prompts: {cause}")
        return None
