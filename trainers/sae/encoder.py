"""Finds the concepts of prompts that the artifact has not seen."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.concepts import ConceptSpace
from gateway_plugin.profiles.tokens import Tokens
from trainers.readers.evidence import Item
from trainers.sae.atlas import Atlas
from trainers.sae.suite import find_templates
from trainers.sae.survey import survey

if TYPE_CHECKING:
    from trainers.sae.backbone import Backbone


class Encoder:
    """Masks the templates of `items` too. The language model is loaded only if it is needed."""

    def __init__(self, space: ConceptSpace, items: Sequence[Item]) -> None:
        self.space = space
        self.tokenize = space.tokenizer(find_templates(items))

    @cached_property
    def backbone(self) -> "Backbone":
        from trainers.sae.backbone import Backbone

        source = self.space.source
        return Backbone(source.model, source.layer, source.centered)

    def codes(self, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Floats]]:
        """Each prompt's place, and its kept tokens x concepts."""
        for place, states in self.backbone.states(prompts):
            yield place, self.space.dictionary.encode(states)

    def extend(self, atlas: Atlas, prompts: Sequence[str]) -> Atlas:
        """`atlas`, with a row for each of `prompts`."""
        rows = dict(zip(prompts, atlas.rows(prompts), strict=True))
        if not (new := [prompt for prompt, row in rows.items() if row < 0]):
            return atlas
        tokens = list(map(self.tokenize, new))
        found = survey(tokens, self.codes(tokens), self.space.dictionary.width)
        return atlas.knowing(new, found.activations)
