"""`assay train router` and `assay eval router`."""

from pathlib import Path

from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption
from gateway_plugin.prices import read_prices
from trainers.ecc.training import train_router
from trainers.readers import read_evidence


def train(files: list[Path], artifacts: ArtifactsOption = None, prices: Path | None = None) -> None:
    """Fit the router to models' results on prompts, and publish it."""
    offers = read_prices(prices) if prices else None
    print(train_router(read_evidence(files), Store(artifacts), offers=offers))
