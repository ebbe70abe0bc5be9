"""What the page shows. Counts come from the metrics of all workers, so the two always agree."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict

from prometheus_client import Metric
from prometheus_client.samples import Sample

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.config import Config
from gateway_plugin.network.membership import Membership
from gateway_plugin.proxy.attempt import Outcome
from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.runtime.snapshot import Mode
from gateway_plugin.telemetry.scrape import Scrape

Row = dict[str, object]

_NOT_TRAFFIC = ("http:dashboard", "http:unknown")
_FAILURES = ("internal", "unavailable", "deadline_exceeded")


class _Samples:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._by_name: defaultdict[str, list[Sample]] = defaultdict(list)
        for family in families:
            for sample in family.samples:
                self._by_name[sample.name.removeprefix("assay_")].append(sample)

    def values(self, name: str, **labels: str) -> list[float]:
        return [one.value for one in self._by_name[name] if labels.items() <= one.labels.items()]

    def total(self, name: str, **labels: str) -> float:
        return sum(self.values(name, **labels))

    def mean(self, name: str, **labels: str) -> float | None:
        count = self.total(f"{name}_count", **labels)
        return self.total(f"{name}_sum", **labels) / count if count else None

    def by(self, name: str, *labels: str) -> defaultdict[tuple[str, ...], float]:
        totals: defaultdict[tuple[str, ...], float] = defaultdict(float)
        for sample in self._by_name[name]:
            totals[tuple(sample.labels[label] for label in labels)] += sample.value
        return totals


async def overview(
    runtime: Runtime, membership: Membership, scrape: Callable[[], Awaitable[Scrape]]
) -> Row:
    samples = _Samples((await scrape()).collect())
    config = runtime.config()
    requests = samples.by("requests_total", "api", "code")
    traffic = [(code, count) for (api, code), count in requests.items() if api not in _NOT_TRAFFIC]
    return {
        "workers": config.server.workers,
        "config_error": runtime.config_error,
        "requests": sum(count for _, count in traffic),
        "failures": sum(count for code, count in traffic if code in _FAILURES),
        "spend": samples.total("spend_usd_total"),
        "savings": _savings(samples, shadow=config.routing.shadow),
        "score": samples.mean("score", source="live"),
        "scored": samples.total("score_count", source="live"),
        "drift": max(samples.values("route_drift"), default=None),
        "models": _models(config, samples),
        "nodes": _nodes(membership, samples),
        "artifacts": _artifacts(runtime),
    }


def _savings(samples: _Samples, shadow: bool) -> Row:
    """What shadow mode would save is never added to what routing did save."""
    modes = [Mode.SHADOW] if shadow else [Mode.ROUTED, Mode.CANARY]
    return {
        "shadow": shadow,
        "baseline": sum(samples.total("baseline_cost_usd_total", mode=mode) for mode in modes),
        "estimated": sum(samples.total("estimated_cost_usd_total", mode=mode) for mode in modes),
    }


def _models(config: Config, samples: _Samples) -> list[Row]:
    chosen = samples.by("route_decisions_total", "model")
    answers = samples.by("upstream_requests_total", "model", "outcome")
    return [
        {
            "model": model,
            "chosen": chosen[model,],
            "answers": answers[model, Outcome.OK],
            "tokens": samples.total("tokens_total", model=model),
            "spend": samples.total("spend_usd_total", model=model),
            "first_token": samples.mean("time_to_first_token_seconds", model=model),
        }
        for model in dict.fromkeys([*config.models, *sorted(name for (name,) in chosen)])
    ]


def _nodes(membership: Membership, samples: _Samples) -> list[Row]:
    attempts = samples.by("upstream_requests_total", "model", "node", "outcome")
    available = samples.by("node_available", "model", "node")
    return [
        {
            **asdict(row),
            "resting": available.get((row.model, row.node)) == 0,
            "answers": attempts[row.model, row.node, Outcome.OK],
            "faults": attempts[row.model, row.node, Outcome.FAILED]
            + attempts[row.model, row.node, Outcome.TIMED_OUT],
        }
        for row in membership.table()
    ]


def _artifacts(runtime: Runtime) -> list[Row]:
    rows: list[Row] = []
    slots = [(slot, "serving") for slot in runtime.slots] + [(runtime.snapshot.canary, "canary")]
    for slot, state in slots:
        kind = slot.kind.name
        if loaded := slot.loaded:
            created = f"{loaded.artifact.manifest.created:%Y-%m-%d %H:%M %Z}"
            note = "ships with Assay" if loaded.artifact.starter else f"made {created}"
            version = loaded.artifact.version
            rows.append({"kind": kind, "version": version, "state": state, "note": note})
        rows += [
            {"kind": kind, "version": version, "state": "refused", "note": str(refusal.error)}
            for version, refusal in slot.refusals.items()
        ]
    if runtime.config().engines.judging == "triton":
        note = "Its own metrics name the version."
        rows.append({"kind": JUDGE.name, "version": "", "state": "on Triton", "note": note})
    return rows
