"""Which models can take a request at all."""

import math
from collections.abc import Sequence

from gateway_plugin.routing.decision import Feature, Needs, Offer


class SharedCapabilities:
    """What every offer in a pool provides. Most requests need no more, and skip the filters."""

    def __init__(self, offers: Sequence[Offer]) -> None:
        self._features = frozenset(Feature).intersection(*(offer.features for offer in offers))
        self._room = min(math.inf if o.context_tokens is None else o.context_tokens for o in offers)

    def meets(self, needs: Needs, input_tokens: float) -> bool:
        return (
            needs.allowed is None
            and needs.max_cost is None
            and needs.features <= self._features
            and input_tokens + (needs.max_output_tokens or 1) <= self._room
        )


def exclusion(offer: Offer, needs: Needs, input_tokens: float, cost: float) -> str:
    """The name of the first filter that rules the offer out, or nothing."""
    if needs.allowed is not None and offer.name not in needs.allowed:
        return "not_allowed"
    if not needs.features <= offer.features:
        return f"no_{min(needs.features - offer.features)}"
    room = offer.context_tokens
    if room is not None and input_tokens + (needs.max_output_tokens or 1) > room:
        return "context_length"
    if needs.max_cost is not None and cost > needs.max_cost:
        return "cost_ceiling"
    return ""
