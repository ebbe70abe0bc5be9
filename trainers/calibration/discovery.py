"""Finds the models that endpoints serve, and drafts a configuration for them."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml

from gateway_plugin.config.models import read_secret
from gateway_plugin.nodes.probe import served_models
from gateway_plugin.routing.decision import Offer

_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|\btts\b|dall-e|moderation", re.IGNORECASE)
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)
_HEAD = """\
# Assay's configuration. Next: assay calibrate ITEMS --config THIS_FILE
format_version: 1

# What a model costs is either its prices for a million tokens,
#   input_usd_per_mtok: 0.15
#   output_usd_per_mtok: 0.6
# or, where you pay by the GPU-hour, a cost_weight: what a token costs beside the other models'.
models:"""
_TAIL = """
routing:
  quality: 1.0  # the share of the best model's quality to keep at the least cost, or max

judging:
  sample_rate: 0.1  # the share of proxied answers that is scored
"""


@dataclass(frozen=True)
class ServedModel:
    """A model that an endpoint lists."""

    model: str
    url: str
    key_env: str | None


def discover(url: str, key_env: str | None) -> list[ServedModel]:
    """The models at `url`, or under its `/v1` where it has no path."""
    url = url if urlsplit(url).path else f"{url}/v1"
    key = key_env and read_secret(key_env, f"the key of {url}")
    return [ServedModel(model, url, key_env) for model in asyncio.run(served_models(url, key))]


def is_chat_model(model: str) -> bool:
    return model.isprintable() and not _NOT_FOR_CHAT.search(model)


def draft_config(served: Sequence[ServedModel], prices: Mapping[str, Offer]) -> str:
    """A configuration's YAML. Without prices, weights are the sizes in the names, or else 1."""
    names = list(dict.fromkeys(one.model for one in served))
    sizes = {name: _billions(name) for name in names}
    lines = [_HEAD]
    for name in names:
        lines.append(f"  {_scalar(name)}:")
        if name in prices:
            lines.append(f"    input_usd_per_mtok: {_scalar(prices[name].input_price)}")
            lines.append(f"    output_usd_per_mtok: {_scalar(prices[name].output_price)}")
        elif all(sizes.values()):
            lines.append(f"    cost_weight: {sizes[name]:g}  # a guess: billions of parameters")
        else:
            lines.append("    cost_weight: 1  # a placeholder: set what this model costs you")
        lines.extend(_node_lines([one for one in served if one.model == name]))
    return "\n".join([*lines, _TAIL])


def _node_lines(replicas: Sequence[ServedModel]) -> Iterator[str]:
    yield "    nodes:"
    for one in replicas:
        yield f"      - name: {_scalar(one.url.partition('://')[2].removesuffix('/v1'))}"
        yield f"        url: {_scalar(one.url)}"
        if one.key_env:
            yield f"        api_key_env: {_scalar(one.key_env)}"


def _scalar(value: str | float) -> str:
    """A YAML scalar, quoted where needed, since a server chooses its models' names."""
    return yaml.safe_dump(value, allow_unicode=True, width=10**6).split("\n")[0]


def _billions(model: str) -> float:
    """The size in a name such as `llama3:8b`, `SmolLM2-135M` or `Mixtral-8x7B`, or 0."""
    if not (found := _SIZE.search(model)):
        return 0
    return int(found[1] or 1) * float(found[2]) / (1000 if found[3] in "mM" else 1)
