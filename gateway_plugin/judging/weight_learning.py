"""Learns the composite's weights from an occasional trusted score.

PoQ-Judge (arXiv 2606.11196) names the three methods. The formulas are Assay's own. Each forgets,
so that it follows a change in the traffic. A saved state may predate a dimension, which then starts
from its default weight, and may hold a dropped one, which is ignored.
"""

import math
from collections.abc import Mapping
from typing import Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.schema import describe
from gateway_plugin.judging.composite import DEFAULT_WEIGHTS, combine, shares

Method = Literal["ema", "ucb", "gradient"]
METHODS: tuple[Method, ...] = get_args(Method)

_KEEP = 0.99
_PRIOR_OBSERVATIONS = 5.0
_EXPLORATION = 0.01
_STEP = 0.2
# The judge is the one dimension that is always present, so it never drops out altogether.
_LEAST_JUDGE = 0.02

Dimensions = Mapping[str, float]


class _State(BaseModel, allow_inf_nan=False):
    """A part of the saved state."""


class _Moments(_State):
    """Decayed sums over a dimension's values z and the trusted scores g."""

    count: float = 0.0
    z: float = 0.0
    g: float = 0.0
    zz: float = 0.0
    gg: float = 0.0
    zg: float = 0.0

    def add(self, z: float, g: float) -> None:
        terms = {"count": 1.0, "z": z, "g": g, "zz": z * z, "gg": g * g, "zg": z * g}
        for name, term in terms.items():
            setattr(self, name, _KEEP * getattr(self, name) + term)

    def correlation(self) -> float:
        spread = (self.count * self.zz - self.z**2) * (self.count * self.gg - self.g**2)
        return (
            (self.count * self.zg - self.z * self.g) / math.sqrt(spread) if spread > 1e-9 else 0.0
        )


class _Ema(_State):
    """Weighs each dimension by the square of its recent correlation, where that is positive."""

    method: Literal["ema"] = "ema"
    moments: dict[str, _Moments] = {}

    def observe(self, dimensions: Dimensions, trusted: float) -> None:
        for name, value in dimensions.items():
            self.moments.setdefault(name, _Moments()).add(value, trusted)

    def weights(self) -> dict[str, float]:
        weights = dict(DEFAULT_WEIGHTS)
        for name in weights.keys() & self.moments.keys():
            seen = self.moments[name]
            prior = (_PRIOR_OBSERVATIONS / (seen.count + _PRIOR_OBSERVATIONS)) ** 2
            weights[name] = prior * weights[name] + (1 - prior) * max(seen.correlation(), 0) ** 2
        return weights


def _candidates() -> dict[str, dict[str, float]]:
    """The defaults; without each dimension; and with each leading, in three degrees."""
    found = {"default": dict(DEFAULT_WEIGHTS)}
    for name in DEFAULT_WEIGHTS:
        found[f"no {name}"] = {**DEFAULT_WEIGHTS, name: 0.0}
        for lead in (0.3, 0.6, 0.9):
            alone = dict.fromkeys(DEFAULT_WEIGHTS, 0.0)
            found[f"{name} {lead}"] = alone | {"judge": 1 - lead} | {name: lead}
    return found


class _Arm(_State):
    pulls: float = 0.0
    reward: float = 0.0


class _Ucb(_State):
    """Discounted UCB over candidate weights, rewarded by 1 - (score - trusted)^2.

    The absolute error would favour a constant at the median, where answers are right or wrong.

    A trusted score shows what every candidate would have earned, so all are updated, save those
    that differ from the defaults only in dimensions that the row lacks.
    """

    method: Literal["ucb"] = "ucb"
    arms: dict[str, _Arm] = {}

    def observe(self, dimensions: Dimensions, trusted: float) -> None:
        usual = 1 - (combine(dimensions, DEFAULT_WEIGHTS) - trusted) ** 2
        for name, weights in _candidates().items():
            if name == "default" or any(word in dimensions for word in name.split()):
                arm = self.arms.setdefault(name, _Arm())
                # Measured against the defaults, so that arms which saw different rows compare.
                gain = 1 - (combine(dimensions, weights) - trusted) ** 2 - usual
                arm.pulls, arm.reward = _KEEP * arm.pulls + 1, _KEEP * arm.reward + gain

    def weights(self) -> dict[str, float]:
        candidates, total = _candidates(), max(arm.pulls for arm in self.arms.values())

        def bound(name: str) -> float:
            arm = self.arms[name]
            return arm.reward / arm.pulls + _EXPLORATION * math.sqrt(math.log(total) / arm.pulls)

        # People are paid by these weights, so a few scores are not enough to leave the defaults.
        tried = (name for name in self.arms if name in candidates)
        return candidates[max(tried, key=bound) if total > _PRIOR_OBSERVATIONS else "default"]


class _Gradient(_State):
    """Gradient descent on the squared error. It projects each step back onto the simplex."""

    method: Literal["gradient"] = "gradient"
    current: dict[str, float] = Field(default_factory=lambda: dict(DEFAULT_WEIGHTS))

    def observe(self, dimensions: Dimensions, trusted: float) -> None:
        weights = self.weights()
        mass = sum(weights[name] for name in dimensions)
        parts, error = shares(dimensions, weights), combine(dimensions, weights) - trusted
        stepped = {name: parts[name] - _STEP * error * value for name, value in dimensions.items()}
        for name, share in project_on_simplex(stepped).items():
            self.current[name] = mass * share

    def weights(self) -> dict[str, float]:
        return {name: self.current.get(name, usual) for name, usual in DEFAULT_WEIGHTS.items()}


def project_on_simplex(point: Mapping[str, float]) -> dict[str, float]:
    """The nearest weights that are not negative and add up to 1."""
    ranked = sorted(point.values(), reverse=True)
    shift = max((sum(ranked[:count]) - 1) / count for count in range(1, len(ranked) + 1))
    return {name: max(value - shift, 0.0) for name, value in point.items()}


class _Saved(_State):
    format_version: Literal[1] = 1
    observations: int = 0
    state: _Ema | _Ucb | _Gradient = Field(discriminator="method")


class WeightLearner:
    """Online learning of the weights, by the method of `judging.calibrator`. Not thread-safe."""

    def __init__(self, method: str) -> None:
        if method not in METHODS:
            raise InvalidInput(f"the calibrator is one of {', '.join(METHODS)}, not {method!r}")
        self._saved = _Saved.model_validate({"state": {"method": method}})

    def observe(self, dimensions: Dimensions, trusted_score: float) -> None:
        """Learn from a verdict's dimensions and the score that it should have had, all in 0..10."""
        if not dimensions or not dimensions.keys() <= DEFAULT_WEIGHTS.keys():
            raise InvalidInput(
                f"feedback takes some of the dimensions {', '.join(DEFAULT_WEIGHTS)}"
            )
        if not all(0 <= value <= 10 for value in (trusted_score, *dimensions.values())):
            raise InvalidInput("a trusted score, and each dimension, is between 0 and 10")
        scaled = {name: dimensions[name] / 10 for name in DEFAULT_WEIGHTS if name in dimensions}
        self._saved.state.observe(scaled, trusted_score / 10)
        self._saved.observations += 1

    def weights(self) -> Mapping[str, float] | None:
        """Weights that add up to 1, for `JudgeOptions`. None before any feedback."""
        if not self._saved.observations:
            return None
        found = self._saved.state.weights()
        found["judge"] = max(found["judge"], _LEAST_JUDGE * sum(found.values()), 1e-9)
        return shares(found, found)

    def dump(self) -> bytes:
        return self._saved.model_dump_json().encode()

    @classmethod
    def restore(cls, data: bytes) -> "WeightLearner":
        try:
            saved = _Saved.model_validate_json(data)
        except ValidationError as error:
            raise InvalidInput(f"not a saved calibrator: {describe(error)}") from error
        learner = cls(saved.state.method)
        learner._saved = saved
        return learner
