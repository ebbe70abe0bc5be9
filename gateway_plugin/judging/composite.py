"""The composite score: a weighted mean of the dimensions that an answer has."""

from collections.abc import Mapping
from types import MappingProxyType

# `judge` already takes in the structural features, and nearness to the query rewards an echo, so
# those two count only once feedback has shown that they should.
DEFAULT_WEIGHTS: Mapping[str, float] = MappingProxyType(
    {
        "judge": 0.2,
        "structure": 0.0,
        "alignment": 0.0,
        "agreement": 0.3,
        "reference": 0.44,
        "model_prior": 0.04,
        "cost_prior": 0.02,
    }
)


def shares(dimensions: Mapping[str, float], weights: Mapping[str, float]) -> dict[str, float]:
    """The weights of these dimensions, normalized. If all are 0, the judge's is 1."""
    held = {name: max(weights.get(name, 0.0), 0.0) for name in dimensions}
    total = sum(held.values())
    if not total:
        return {name: float(name == "judge") for name in dimensions}
    return {name: weight / total for name, weight in held.items()}


def combine(dimensions: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return sum(share * dimensions[name] for name, share in shares(dimensions, weights).items())
