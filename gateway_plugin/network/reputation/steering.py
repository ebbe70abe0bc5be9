"""Turns standings into traffic weights, sampling rates, and trust as a peer."""

from collections import Counter
from collections.abc import Mapping

from gateway_plugin.network.reputation.standing import Standing, State

_SHARE_BY_STATE = {State.ACTIVE: 1.0, State.PROBATION: 0.25}


def trust_in(standing: Standing) -> float:
    return standing.merit * _SHARE_BY_STATE.get(standing.state, 0.0)


def sampling_rate(standing: Standing, usual: float) -> float:
    """The share of answers to judge: all, for a node short of full trust, as it gets few."""
    return 1.0 if usual > 0 and trust_in(standing) < 1 else usual


def traffic_weights(
    standings: Mapping[str, Standing], owners: Mapping[str, str], exploration: float
) -> dict[str, float]:
    """Weights for one model's nodes. The largest is 1, and only a banned node gets 0.

    One owner's nodes divide a single share, so that splitting gains nothing. Quarantined nodes
    divide `exploration` times what the others get, which is their way back.
    """
    trusted = {node: trust for node, one in standings.items() if (trust := trust_in(one))}
    siblings = Counter(owners[node] for node in trusted if owners[node])
    weights = {node: trust / (siblings[owners[node]] or 1) for node, trust in trusted.items()}
    quarantined = [node for node, one in standings.items() if one.state is State.QUARANTINED]
    if quarantined:
        spare = exploration * sum(weights.values()) / len(quarantined)
        weights |= dict.fromkeys(quarantined, min(spare, *weights.values()) if weights else 1.0)
    largest = max(weights.values(), default=1.0)
    return {node: weights.get(node, 0.0) / largest for node in standings}
