"""A figure of Assay's beside a peer's from the same run."""

from dataclasses import dataclass

HEADER = "| Measure | Beside | Assay | Peer | Ratio |\n|---|---|---|---|---|"


def short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass(frozen=True)
class Ratio:
    measure: str
    peer: str
    ours: float
    theirs: float
    unit: str = "ms"

    def row(self) -> str:
        unit = self.unit if self.unit.startswith("/") else f" {self.unit}"
        figures = [short(self.ours) + unit, short(self.theirs) + unit]
        cells = [self.measure, self.peer, *figures, short(self.ours / self.theirs)]
        return f"| {' | '.join(cells)} |"


class Bound(Ratio):
    """The figure of a server that only decides, in Assay's place: the best that a row can be."""
