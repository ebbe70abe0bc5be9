"""Builds the starter router: `python -m trainers.commands.starter DATA STORE`.

DATA is the folder of public data sets. The build downloads two pretrained models.
"""

from pathlib import Path

import typer

from gateway_plugin.artifacts.artifact import ROUTER, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.routing.router import Router
from trainers.ecc.starter import fit_starter, read_sets
from trainers.ecc.vocabulary import build_vocabulary


def main(data: Path, store: Path) -> None:
    evidence = read_sets(data)
    model, gains = fit_starter(evidence, build_vocabulary(evidence.prompts))
    provenance = Provenance(data_fingerprint=evidence.fingerprint(), seed=0, metrics=gains)
    print(Store(store).publish(ROUTER, model.save, provenance, check=Router.load).path)


if __name__ == "__main__":
    typer.run(main)
