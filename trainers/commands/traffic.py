"""`assay traffic`, and the output of `assay train router --from-traffic`."""

from gateway_plugin.cli.options import ConfigOption
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.config import load_config
from trainers.ecc.report import REPORT
from trainers.traffic.retraining import Retraining, read_traffic

_EXPORTED = ("at", "request_id", "key", "model", "node", "propensity")


def export(config: ConfigOption = None) -> None:
    """Print the routed requests that the gateway has stored, as JSON Lines, oldest first."""
    for record in read_traffic(load_config(config)):
        served = record.served
        details = {name: getattr(served, name) for name in _EXPORTED}
        scores = {"judged": record.judged, "feedback": record.feedback}
        print_json({"id": served.id, "prompt": served.prompt, "served": details | scores})


def show(done: Retraining, json: bool) -> None:
    candidate = done.candidate
    if json:
        print_json(
            {
                "version": candidate.version,
                "report": str(candidate.path / REPORT),
                "metrics": candidate.manifest.metrics,
                "compared_with": done.serving,
                "trials": done.trials,
                "promoted": done.promoted,
            }
        )
        return
    rows = [
        [
            trial.dial,
            f"{trial.serving.quality:.3f} -> {trial.candidate.quality:.3f}",
            f"{1000 * trial.serving.cost:.4g} -> {1000 * trial.candidate.cost:.4g}",
            trial.fault or "no worse",
        ]
        for trial in done.trials
    ]
    if rows:
        print_table(["dial", "trusted quality", "cost of 1,000", "candidate"], rows)
    if done.promoted:
        print(f"Promoted {candidate}")
    else:
        print(f"Withheld {candidate}, which is worse than {done.serving}. --force overrides this.")
