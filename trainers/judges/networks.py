"""The judge networks in torch. Each maps token ids and their marks to a tier's signals."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gateway_plugin.judging.encoding import EVIDENCE, IN_WINDOW, MARKS, QUOTED, WINDOW

LONGEST_SPAN = 30
_MASKED = -1e4


class Outputs(NamedTuple):
    """`logits` are quality and honesty. `spans` holds log-probabilities, start by end."""

    logits: Tensor
    spans: Tensor | None


class TextCNN(nn.Module):
    """Convolutions over fixed word vectors and their marks, pooled over the window."""

    def __init__(self, table: Tensor, filters: int = 64) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(table)  # type: ignore[no-untyped-call]
        self.mix = nn.Sequential(nn.Linear(table.shape[1] + MARKS, 96), nn.GELU(), nn.Dropout(0.1))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(96, filters, width, padding=width // 2) for width in (1, 3, 5)
        )
        self.grade = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(5 * 3 * filters, 96), nn.GELU(), nn.Linear(96, 2)
        )

    def forward(self, ids: Tensor, marks: Tensor, mask: Tensor | None = None) -> Outputs:
        present = (torch.ones_like(ids) if mask is None else mask).to(marks.dtype)
        mixed = self.mix(torch.cat([self.words(ids), marks], 2)) * present[..., None]
        found = torch.cat([layer(mixed.transpose(1, 2)) for layer in self.convolutions], 1).relu()
        window, evidence = marks[:, None, :, WINDOW], marks[:, None, :, EVIDENCE]
        asked = present[:, None] - window - evidence
        strongest, question = (found * window).amax(2), (found * asked).amax(2)
        usual = (found * window).sum(2) / window.sum(2).clamp(min=1)
        pooled = [strongest, usual, question, strongest * question, (found * evidence).amax(2)]
        return Outputs(self.grade(torch.cat(pooled, 1)).float(), None)


class CrossEncoder(nn.Module):
    """A pretrained encoder that grades the window, and predicts the answer's span in the evidence.

    Spans are taught from references. They give each token a training signal, where a grade gives
    one to the whole row, and at serving they say how far the window matches the model's answer.
    """

    def __init__(self, backbone: Any, pointer: nn.Linear | None = None) -> None:
        super().__init__()
        self.backbone = backbone
        width = backbone.config.hidden_size
        self.marks = nn.Linear(MARKS, backbone.get_input_embeddings().embedding_dim, bias=False)
        nn.init.normal_(self.marks.weight, std=0.002)
        self.grade = nn.Sequential(nn.Linear(2 * width, 128), nn.GELU(), nn.Linear(128, 2))
        self.point = pointer or nn.Linear(width, 2)

    def forward(self, ids: Tensor, marks: Tensor, mask: Tensor | None = None) -> Outputs:
        embedded = self.backbone.get_input_embeddings()(ids) + self.marks(marks)
        window, evidence = marks[..., WINDOW], marks[..., EVIDENCE]
        extra = {}
        if getattr(self.backbone.config, "type_vocab_size", 0) > 1:
            extra["token_type_ids"] = ((window + evidence).cumsum(1) > 0).long()
        hidden = self.backbone(inputs_embeds=embedded, attention_mask=mask, **extra)[0].float()
        pooled = (hidden * window[..., None]).sum(1) / window.sum(1, keepdim=True).clamp(min=1)
        logits = self.grade(torch.cat([hidden[:, 0], pooled], 1))
        return Outputs(logits.float(), _spans(self.point(hidden).float(), evidence))


def _spans(pointers: Tensor, evidence: Tensor) -> Tensor:
    """A distribution over short spans of the evidence. Span (0, 0) means none of them."""
    lengths = _lengths(evidence)
    allowed = (
        evidence[:, :, None] * evidence[:, None, :] * (lengths > 0) * (lengths <= LONGEST_SPAN)
    )
    first = (torch.ones_like(evidence).cumsum(1) == 1).float()
    allowed = allowed + first[:, :, None] * first[:, None, :]
    scores = pointers[:, :, None, 0] + pointers[:, None, :, 1] + _MASKED * (1 - allowed)
    return scores.flatten(1).log_softmax(1).view_as(scores)


def _lengths(like: Tensor) -> Tensor:
    places = torch.ones_like(like).cumsum(1)
    return places[:, None, :] - places[:, :, None] + 1


def signals(outputs: Outputs, marks: Tensor) -> Tensor:
    """Quality, honesty, and how far the window agrees with the predicted answer span.

    That is the expected F1 of a bare quotation, and the expected recall of a sentence.
    """
    graded = outputs.logits.sigmoid()
    if outputs.spans is None:
        return torch.cat([graded, torch.zeros_like(graded[:, :1])], 1)
    shared = marks[..., IN_WINDOW] * marks[..., EVIDENCE]
    said = marks[..., WINDOW].sum(1)[:, None, None]
    running = shared.cumsum(1)
    overlap = torch.minimum(running[:, None, :] - (running - shared)[:, :, None], said)
    lengths, chance = _lengths(shared).clamp(min=1), outputs.spans.exp()
    f1 = (chance * 2 * overlap / (lengths + said)).sum((1, 2))
    recall = (chance * overlap / lengths).sum((1, 2))
    quoted = marks[..., QUOTED].amax(1)
    return torch.cat([graded, (quoted * f1 + (1 - quoted) * recall)[:, None]], 1)
