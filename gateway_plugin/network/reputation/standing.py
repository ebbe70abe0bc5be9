"""The input of reputation, a `Score`, and its output, a node's `Standing`."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    ACTIVE = "active"
    PROBATION = "probation"
    QUARANTINED = "quarantined"
    BANNED = "banned"


@dataclass(frozen=True, slots=True)
class Score:
    """One judged answer. `judge` is the version that gave `value`.

    Prompts of one `stratum` are taken to be equally hard. `weight` is under 1 for a prompt that
    the node has had before. `peers` holds other nodes' scores on the very same prompt.
    """

    request_id: str
    model: str
    node: str
    judge: str
    value: float
    stratum: str = ""
    weight: float = 1.0
    peers: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, slots=True)
class Interval:
    mean: float
    error: float

    def low(self, errors: float = 1.96) -> float:
        return self.mean - errors * self.error

    def high(self, errors: float = 1.96) -> float:
        return self.mean + errors * self.error


@dataclass(frozen=True, slots=True)
class Standing:
    """`quality` is on the scale of `judge`, and `gap` is how far the node is below the better half
    of its model's nodes. `merit`, in 0..1, is what that gap leaves of its traffic."""

    state: State
    scores: int = 0
    judge: str = ""
    quality: Interval | None = None
    gap: Interval | None = None
    merit: float = 1.0
    flagged: bool = False

    @property
    def reputation(self) -> tuple[float, float, float] | tuple[None, None, None]:
        """The quality and the ends of its 95% interval, within the scale."""
        if self.quality is None:
            return None, None, None
        ends = (self.quality.mean, self.quality.low(), self.quality.high())
        mean, low, high = (round(min(max(end, 0.0), 10.0), 3) for end in ends)
        return mean, low, high

    @property
    def evidence(self) -> str:
        if not (self.flagged and self.gap):
            return ""
        return (
            f"scores {self.gap.mean:.1f} points below the better half of this model's nodes "
            f"(95% interval {self.gap.low():.1f} to {self.gap.high():.1f}; "
            f"{self.scores} answers; judge {self.judge})"
        )
