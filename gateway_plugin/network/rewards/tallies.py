"""An epoch's totals, from which pay is computed. They are integers, so order cannot matter."""

from dataclasses import dataclass

MILLI = 1000


@dataclass(slots=True)
class Work:
    """A node's attempts for one model. `claimed_tokens` is its own count of the output."""

    model: str
    node: str
    answers: int = 0
    failures: int = 0
    output_tokens: int = 0
    claimed_tokens: int = 0
    cost_nano_usd: int = 0

    def add_answer(self, output_tokens: int, claimed_tokens: int | None, cost_usd: float) -> None:
        self.answers += 1
        self.output_tokens += output_tokens
        self.claimed_tokens += claimed_tokens or output_tokens
        self.cost_nano_usd += round(cost_usd * 1e9)


@dataclass(frozen=True, slots=True)
class ScoreTotals:
    """A node's scores from one judge, adjusted for difficulty, in thousandths of a point."""

    model: str
    node: str
    judge: str
    scores: int
    total: int


@dataclass(frozen=True, slots=True)
class EvaluatorWork:
    """An evaluator's rounds. `closeness` and `delay` add up to 1,000 for each vote at most."""

    evaluator: str
    votes: int
    missed: int
    closeness: int
    delay: int


@dataclass(frozen=True, slots=True)
class Tallies:
    work: list[Work]
    scores: list[ScoreTotals]
    evaluators: list[EvaluatorWork]
