"""A figure of Assay's over a peer's from the same run, and the bound that it should keep."""

from dataclasses import dataclass

HEADER = "| Measure | Beside | Assay | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"


def short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass(frozen=True)
class Ratio:
    measure: str
    peer: str
    ours: float
    theirs: float
    unit: str = "ms"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def margin(self) -> float:
        """Above 1 where the target is met."""
        ratio = self.ours / self.theirs
        return ratio / self.at_least if self.at_least else self.at_most / ratio

    def row(self) -> str:
        unit = self.unit if self.unit.startswith("/") else f" {self.unit}"
        target = f"at least {self.at_least}" if self.at_least else f"at most {self.at_most}"
        figures = [short(self.ours) + unit, short(self.theirs) + unit]
        cells = [self.measure, self.peer, *figures, short(self.ours / self.theirs), target]
        return f"| {' | '.join(cells)} | {'yes' if self.margin >= 1 else '**no**'} |"


class Bound(Ratio):
    """The figure of a server that only decides, in Assay's place: the best that a row can be."""
