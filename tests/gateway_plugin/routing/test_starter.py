import pytest

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.prices import read_prices
from gateway_plugin.routing.decision import Offer, Reason, RouteQuery
from gateway_plugin.routing.model import RouterModel
from gateway_plugin.routing.router import Router
from tests.support.components import public_data


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store")).versions(ROUTER)[-1]


@pytest.fixture(scope="module")
def starter(artifact):
    return RouterModel.load(artifact)


def test_it_is_small_and_holds_no_prompts(artifact):
    assert sum(path.stat().st_size for path in artifact.path.iterdir()) <= 11_000_000
    assert not artifact.has("report.html")


def test_its_example_pool_saves_money(starter):
    assert "examples" in starter.price_note
    assert Router(starter).dial.setting(1.0).cost < 0.4


def test_one_model_has_one_profile_under_each_spelling(starter):
    spellings = ("llama-3.1-8b-instruct", "Meta-Llama-3.1-8B-Instruct")
    assert len({starter.column(Offer(name, 1, 1)) for name in spellings}) == 1


def test_models_from_different_sets_are_ranked_on_one_scale(starter):
    # By raw mean score, the small model's easy school sums would put it ahead.
    names = ("gemini-1.5-pro-002", "Mixtral-8x7B-Instruct-v0.1", "gemma-2-2b-it")
    router = Router(starter, [Offer(name, 1, 1) for name in names])
    assert router.dial.ranking[0] == 0


def test_the_evidence_shows_where_a_model_was_measured(starter):
    router = Router(
        starter, [Offer("qwen2.5-7b-instruct", 1, 1), Offer("o1-mini-2024-09-12", 2, 2)]
    )
    measured, inferred = router.route(RouteQuery(("who sang the song in the rain",))).candidates
    assert measured.evidence > 10 * inferred.evidence


@pytest.mark.parametrize(
    ("text", "familiar"),
    [
        ("Explain how vaccines train the immune system.", True),
        ("¿Cuál es la diferencia entre un virus y una bacteria?", False),
        ("Объясни, как работает двигатель.", False),
    ],
)
def test_it_reads_english_only(starter, text, familiar):
    assert (Router(starter).route(RouteQuery((text,))).reason != Reason.UNFAMILIAR) == familiar


@pytest.mark.parametrize("name", ["llmrouter", "zeroeval"])
def test_it_takes_the_public_price_lists_as_they_are(starter, name):
    offers = read_prices(public_data(f"routing/{name}.prices.csv"))
    assert Router(starter, offers).dial.setting(0.95).cost < 0.6
