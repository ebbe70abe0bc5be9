import time
from collections import Counter

from gateway_plugin.config.models import ModelConfig
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.nodes.picking import preference, reserve_nodes
from gateway_plugin.processes.worker import Worker

CONVERSATIONS = [str(number).encode() for number in range(900)]


def nodes_named(names, worker=None, **settings):
    listed = [{"name": name, "url": "http://127.0.0.1:1/v1", **settings} for name in names]
    fleet = Fleet(worker or Worker())
    fleet.configure({"m": ModelConfig(cost_weight=1, nodes=listed)})
    return fleet.nodes_for("m", "chat")


def homes(nodes):
    return [preference(nodes, conversation)[0].name for conversation in CONVERSATIONS]


def test_replicas_agree_and_a_departure_moves_only_its_own_conversations():
    before = homes(nodes_named("abc"))
    assert before == homes(nodes_named("cba"))
    assert min(Counter(before).values()) > 250
    moved = {old for old, new in zip(before, homes(nodes_named("ab")), strict=True) if old != new}
    assert moved == {"c"}


def test_weight_sets_the_share():
    nodes = nodes_named("ab")
    nodes[0].weight = 0.25
    assert 140 < homes(nodes).count("a") < 220


def test_a_busy_home_gives_way_to_the_least_loaded():
    nodes = nodes_named("abc")
    for _ in range(30):
        next(reserve_nodes([nodes], b"one conversation"))
    loads = [node.health.in_flight for node in nodes]
    assert max(loads) - min(loads) <= 5


def test_workers_share_a_nodes_limit(tmp_path):
    first, second = (nodes_named("a", Worker(i, 2, tmp_path), max_concurrency=1) for i in (0, 1))
    assert list(reserve_nodes([first], b"")) == first
    assert list(reserve_nodes([second], b"")) == []
    nodes_named("a", Worker(0, 2, tmp_path))  # The first worker is replaced, and holds nothing.
    assert list(reserve_nodes([second], b"")) == second


def test_a_tripped_node_comes_last_and_then_gets_one_trial():
    [tripped], [other] = nodes_named("a"), nodes_named("b")
    now = time.monotonic()
    for _ in range(3):
        assert not tripped.health.tripped(now)
        tripped.health.failed(now, threshold=3, pause=100)
    assert list(reserve_nodes([[tripped], [other]], b"")) == [other, tripped]

    later = now + 101
    assert not tripped.health.tripped(later)
    assert tripped.health.acquire(None, later)
    assert tripped.health.tripped(later)
    tripped.health.succeeded()
    assert not tripped.health.tripped(later)


def test_an_idle_node_of_low_weight_does_not_draw_the_overflow():
    nodes = nodes_named("abc")
    nodes[2].weight = 0.04
    for _ in range(20):
        next(reserve_nodes([nodes[:2]], b"one conversation"))
    for _ in range(20):
        nodes[0].health.acquire(None, 0)
    assert homes(nodes).count("c") < 40
