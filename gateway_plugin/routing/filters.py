"""Which models can take a request at all."""

from gateway_plugin.routing.decision import Needs, Offer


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
