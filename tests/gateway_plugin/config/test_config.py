from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway_plugin.config import Config, parse_config
from gateway_plugin.errors import InvalidInput
from gateway_plugin.routing.decision import Feature

CLEAN = """\
models:
  small:
    input_usd_per_mtok: 0.15
    output_usd_per_mtok: 6e-1
    nodes:
      - {name: node-a, url: "http://127.0.0.1:9001/v1/", api_key_env: NODE_A_KEY}
judging: {sample_rate: 1.0}
routing:
  # quality: max
"""


def parse(text):
    return parse_config(text if isinstance(text, bytes) else text.encode(), Path("assay.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    config = parse(CLEAN.replace("\n", "\r\n").encode(encoding))
    assert config.models["small"].output_price == 0.6
    assert config.models["small"].nodes[0].url == "http://127.0.0.1:9001/v1"
    assert config.routing.quality == "1.0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sample_rate", "sample_rat", "judging.sample_rat: unknown key"),
        ("1.0}", "1.5}", "judging.sample_rate: .* less than or equal to 1"),
        ("0.15", "0,15", "models.small.input_usd_per_mtok: .* number"),
        ("    input_usd_per_mtok: 0.15\n", "", "or cost_weight"),
        ("http://", "", "nodes.0.url: expected a URL"),
        ("# quality: max", "quality: 95", "at most 1, or 'max'"),
        ("# quality: max", "aliases: {old: missing}", "points at missing"),
        ("  small:", "  auto:", "`auto` is the router's own"),
        ("routing:", "judging:", r"assay.yaml:8: .* judging is repeated"),
        ("  small:", "\tsmall:", "assay.yaml:2: not valid YAML"),
        ("routing:", "format_version: 2\nrouting:", "format_version"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(InvalidInput, match=message):
        parse(CLEAN.replace(old, new))


def test_a_key_pasted_in_place_of_its_variable_is_not_repeated():
    with pytest.raises(InvalidInput, match="not the secret itself") as caught:
        parse(CLEAN.replace("NODE_A_KEY", "sk-live-123"))
    assert "sk-live" not in str(caught.value)


def test_claiming_a_feature_rules_out_the_models_that_are_silent_on_it():
    config = parse(
        "models: {a: {cost_weight: 1, images: true}, b: {cost_weight: 2, tools: false},"
        " c: {cost_weight: 1, routable: false}}"
    )
    a, b = config.offers()
    assert a.features == set(Feature)
    assert b.features == {Feature.AUDIO, Feature.JSON_SCHEMA}


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("{}[]:,&*!?-\"'\n a0", max_size=6))
def test_any_edit_is_read_or_refused(start, length, inserted):
    try:
        assert isinstance(parse(CLEAN[:start] + inserted + CLEAN[start + length :]), Config)
    except InvalidInput as error:
        assert str(error).startswith("assay.yaml")
