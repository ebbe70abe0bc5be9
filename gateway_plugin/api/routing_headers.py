"""The `x-assay-` headers that tell a client, or Envoy, where a request went and why."""

from urllib.parse import quote

from gateway_plugin.proxy.attempt import Attempt
from gateway_plugin.runtime.snapshot import Mode

MODEL = "x-assay-model"
NAMES = (
    MODEL,
    "x-assay-node",
    "x-assay-reason",
    "x-assay-artifact-version",
    "x-assay-shadow-model",
)
_UNESCAPED = " !\"#$&'()*+,/:;<=>?@[\\]^`{|}"


def routing_headers(attempt: Attempt) -> dict[str, str]:
    """Those that have a value, percent-encoded where it is not ASCII."""
    values = [attempt.model, attempt.node_name]
    if decision := attempt.plan.decision:
        shadow = decision.model if attempt.plan.mode is Mode.SHADOW else ""
        values += [decision.reason, decision.artifact_version, shadow]
    return {name: quote(one, _UNESCAPED) for name, one in zip(NAMES, values, strict=False) if one}


def reply_headers(attempt: Attempt) -> dict[str, str]:
    """What the client's reply carries, through either transport."""
    return routing_headers(attempt) | {"x-request-id": attempt.request.id}
