import pytest

from gateway_plugin.config import load_config


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "assay.yaml"


def test_replicas_share_a_model_whose_size_is_its_weight(assay, start_node, out, monkeypatch):
    monkeypatch.setenv("SECOND_KEY", "not-a-real-key")
    first = start_node(models=["org/Tiny-135M", "llama3.1:8b", "text-embedding-3"])
    second = start_node(models=["llama3.1:8b"])
    assert assay("init", first.url.removesuffix("/v1"), f"{second.url},SECOND_KEY").code == 0
    models = load_config(out).models
    assert {name: model.cost_weight for name, model in models.items()} == {
        "org/Tiny-135M": 0.135,
        "llama3.1:8b": 8,
    }
    nodes = [(node.url, node.api_key_env) for node in models["llama3.1:8b"].nodes]
    assert nodes == [(first.url, None), (second.url, "SECOND_KEY")]
    assert "not-a-real-key" not in out.read_text()


def test_a_servers_names_stay_text(assay, start_node, out):
    names = ["1.5", "no", "a: {b} # c", "modèle"]
    assay("init", start_node(models=names).url)
    assert list(load_config(out).models) == names


def test_prices_come_from_a_list_that_must_cover_the_models(assay, start_node, out, tmp_path):
    (tmp_path / "p.csv").write_text("model,input_usd_per_mtok,output_usd_per_mtok\na,1e-7,2\n")
    url = start_node(models=["a", "b"]).url
    assert "no price for 'b'" in assay("init", url, "--prices", "p.csv").err
    assert "no endpoint serves 'c'" in assay("init", url, "--model", "c").err
    assay("init", url, "--prices", "p.csv", "--model", "a")
    assert [(one.name, one.input_price) for one in load_config(out).offers()] == [("a", 1e-7)]


def test_nothing_is_written_over_or_half_written(assay, start_node, out):
    node = start_node()
    assert "end in /v1" in assay("init", node.url, f"{node.url}/wrong").err
    assert not out.exists()
    out.write_text("mine")
    assert "exists" in assay("init", node.url).err
    assert out.read_text() == "mine"
