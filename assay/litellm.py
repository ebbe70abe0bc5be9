"""A routing plug-in for LiteLLM. It does not import LiteLLM."""

import asyncio
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import orjson

from assay._messages import read_conversation
from assay.client import Client, GatewayError
from assay.v1.router_pb2 import Needs

__all__ = ["AssayRouter"]

log = logging.getLogger(__name__)


class AssayRouter:
    """Chooses within LiteLLM's model groups `auto`, `auto:0.95`, `auto:max` and the like.

    A deployment's model is matched to Assay's with or without its prefixes, so `openai/gpt-4o` is
    `gpt-4o`. `names` maps the ones that differ further, from LiteLLM's name to Assay's.

    Each retry takes the next best model. When Assay gives no answer, the group's models are tried
    in the order in which they are listed.
    """

    def __init__(
        self, client: Client | None = None, *, names: Mapping[str, str] | None = None
    ) -> None:
        self._client = client or Client(timeout=1.0)
        self._names = dict(names or {})

    async def run(self, context: Any) -> Any:
        group, _, dial = str(context.metadata.get("model_group")).partition(":")
        if group != "auto" or not context.candidate_models:
            return context
        quality: float | Literal["max"] | None
        quality = "max" if dial == "max" else float(dial) if dial else None
        known_as = {model: self._spellings(model) for model in context.candidate_models}
        allowed = {name for names in known_as.values() for name in names}
        try:
            turns, tokens, features, _ = read_conversation(_as_json(context.structured_messages))
            decision = await asyncio.to_thread(
                self._client.route,
                turns[-1],
                quality=quality,
                earlier_turns=turns[:-1],
                needs=Needs(input_tokens=tokens, features=features, allowed_models=allowed),
            )
        except (GatewayError, orjson.JSONEncodeError) as error:
            log.warning("Assay gave no decision, so the listed order holds: %s", error)
            order = [[model] for model in known_as]
            context.signals["assay"] = {"error": str(error)}
        else:
            order = [
                [model for model, names in known_as.items() if choice in names]
                for choice in (decision.model, *decision.fallbacks)
            ]
            context.signals["assay"] = {
                "model": decision.model,
                "reason": decision.reason,
                "artifact_version": decision.artifact_version,
            }
        context.candidate_models = order[context.metadata.get("attempted_retries", 0) % len(order)]
        return context

    def _spellings(self, model: str) -> list[str]:
        if model in self._names:
            return [self._names[model]]
        parts = model.split("/")
        return ["/".join(parts[start:]) for start in range(len(parts))]


def _as_json(messages: Sequence[object]) -> Any:
    """LiteLLM also passes pydantic objects, and halves of surrogate pairs that protobuf refuses."""

    def plain(value: Any) -> object:
        return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else str(value)

    return json.loads(
        json.dumps(messages, ensure_ascii=False, default=plain).encode(errors="replace")
    )
