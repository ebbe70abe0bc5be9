"""A node's past scores and attempts, as exponentially decaying sums."""

from dataclasses import dataclass, field

from gateway_plugin.network.reputation.standing import State


@dataclass(slots=True)
class Moments:
    weight: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else 0.0

    @property
    def scatter(self) -> float:
        """The sum of squared distances from the mean."""
        return max(self.squares - self.total * self.mean, 0.0)

    def add(self, value: float, weight: float) -> None:
        self.weight += weight
        self.total += weight * value
        self.squares += weight * value * value

    def fade(self, half_lives: float) -> None:
        kept = 0.5**half_lives
        self.weight *= kept
        self.total *= kept
        self.squares *= kept


@dataclass(slots=True)
class History:
    """One node's record. `quality` is by judge, the latest last. `answered` averages 1 for an
    answer and 0 for a failure. `trial` counts the scores since the state last changed."""

    owner: str
    state: State
    seen: float = 0.0
    scores: int = 0
    trial: int = 0
    quality: dict[str, Moments] = field(default_factory=dict)
    answered: Moments = field(default_factory=Moments)

    @property
    def reliability(self) -> float:
        return (self.answered.total + 1) / (self.answered.weight + 1)

    def enter(self, state: State) -> None:
        self.state, self.trial = state, 0
