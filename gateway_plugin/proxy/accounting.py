"""What each attempt on a node adds to the metrics and the log."""

import logging

from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.telemetry.logs import write_line
from gateway_plugin.telemetry.metrics import Metrics

log = logging.getLogger("gateway_plugin.requests")


def billed_tokens(exchange: Attempt) -> tuple[int, int]:
    """The node's counts where it gives them, since it alone sees hidden reasoning."""
    answer = exchange.answer
    return (
        answer.reported_input_tokens or exchange.call.prompt.input_tokens,
        answer.reported_output_tokens or answer.output_tokens,
    )


def count_exchange(metrics: Metrics, exchange: Attempt) -> None:
    model, series, started = exchange.model, metrics.series, exchange.started
    series(metrics.attempts, model, exchange.node_name, exchange.outcome).inc()
    if exchange.first_event is not None:
        series(metrics.first_token_seconds, model).observe(exchange.first_event - started)
    if exchange.outcome is Outcome.OK:
        series(metrics.upstream_seconds, model).observe(exchange.ended - started)
    elif exchange.first_event is None:
        return
    read, written = billed_tokens(exchange)
    series(metrics.tokens, model, "input").inc(read)
    series(metrics.tokens, model, "output").inc(written)
    if priced := exchange.plan.config.models.get(model):
        series(metrics.spend, model).inc(priced.cost(read, written))


def log_exchange(exchange: Attempt) -> None:
    """No text of a prompt or an answer, and no key, is among the fields."""
    level = logging.INFO if exchange.outcome is Outcome.OK else logging.WARNING
    if not log.isEnabledFor(level):
        return
    fields = {
        "request_id": exchange.call.id,
        "key": exchange.call.caller.name,
        "protocol": exchange.call.protocol.name,
        "mode": exchange.plan.mode,
        "model": exchange.model,
        "node": exchange.node_name,
        "outcome": exchange.outcome,
        "seconds": round(exchange.ended - exchange.started, 4),
    }
    if decision := exchange.plan.decision:
        fields |= {"chosen": decision.model, "artifact_version": decision.artifact_version}
    write_line(level, exchange.fault or exchange.outcome, fields)
