"""The judge networks' training loss."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from trainers.judges.examples import Batch
from trainers.judges.networks import Outputs

_RANKING, _HONESTY, _SPANS = 0.5, 1.0, 0.4


def loss(outputs: Outputs, batch: Batch) -> Tensor:
    """Regression and within-query ranking of quality, cheat detection, and answer spans."""
    examples, (quality, honesty) = batch.examples, outputs.logits.unbind(1)
    score = quality.new_tensor([example.row.score for example in examples])
    honest = quality.new_tensor([example.honest for example in examples])
    absolute = honest * quality.new_tensor([not example.row.relative for example in examples])
    queries = [example.row.query for example in examples]
    same_query = quality.new_tensor([[one == other for other in queries] for one in queries])
    lead = (score[:, None] - score[None, :]).clamp(min=0) * same_query * honest[None, :]
    # An answer that is merely poor says nothing about what honesty looks like.
    weight = 1 - honest + honest * (0.3 + 0.7 * score)
    total = (
        binary_cross_entropy_with_logits(quality, score, absolute, reduction="sum")
        + _RANKING * (lead * softplus(quality[None, :] - quality[:, None])).sum()
        + _HONESTY * binary_cross_entropy_with_logits(honesty, honest, weight, reduction="sum")
    )
    if outputs.spans is not None:
        for spans, example in zip(outputs.spans, examples, strict=True):
            if example.spans:
                starts, ends = torch.tensor(example.spans).T
                total = total - _SPANS * spans[starts, ends].logsumexp(0)
        # Several processes must all produce a gradient for the pointers, even a zero one.
        total = total + 0 * outputs.spans[0, 0, 0]
    return total / len(examples)
