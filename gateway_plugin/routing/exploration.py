"""Sends a small share of conversations to a model drawn at random."""

from gateway_plugin.routing.decision import Decision


def explore(decision: Decision, affinity: bytes, share: float) -> tuple[Decision, float]:
    """The decision to follow, and the probability that its model had of being chosen.

    The draws come from `affinity`, so a conversation keeps its model. The canary uses bytes 0-3.
    """
    eligible = [one.model for one in decision.candidates if not one.excluded]
    drawn = eligible[int.from_bytes(affinity[8:]) % len(eligible)]
    chance = share / len(eligible)
    if drawn == decision.model or int.from_bytes(affinity[4:8]) >= share * 2**32:
        return decision, 1 - share + chance
    others = tuple(model for model in (decision.model, *decision.fallbacks) if model != drawn)
    return decision._replace(model=drawn, fallbacks=others), chance
