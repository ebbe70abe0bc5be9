"""Finds the concepts of prompts that the artifact has not seen."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.concepts import ConceptSpace
from gateway_plugin.profiles.tokens import TokenizedPrompt
from trainers.readers.evidence import Item
from trainers.sae.artifact import SaeArtifact
from trainers.sae.concept_stats import collect_stats
from trainers.sae.suite import find_templates

if TYPE_CHECKING:
    from trainers.sae.backbone import Backbone


class PromptEncoder:
    """Computes concept activations, masking `items`' templates too. The model loads lazily."""

    def __init__(self, space: ConceptSpace, items: Sequence[Item]) -> None:
        self.space = space
        self.tokenize = space.tokenizer(find_templates(items))

    @cached_property
    def backbone(self) -> "Backbone":
        from trainers.sae.backbone import Backbone

        source = self.space.source
        return Backbone(source.model, source.layer, source.centered)

    def codes(self, prompts: Sequence[TokenizedPrompt]) -> Iterator[tuple[int, Floats]]:
        """Each prompt's index, and its activations as kept tokens x concepts."""
        for index, states in self.backbone.states(prompts):
            yield index, self.space.dictionary.encode(states)

    def extend(self, sae: SaeArtifact, prompts: Sequence[str]) -> SaeArtifact:
        """`sae`, with a row for each of `prompts`."""
        rows = dict(zip(prompts, sae.rows(prompts), strict=True))
        if not (new := [prompt for prompt, row in rows.items() if row < 0]):
            return sae
        tokens = list(map(self.tokenize, new))
        found = collect_stats(tokens, self.codes(tokens), self.space.dictionary.width)
        return sae.with_activations(new, found.activations)
