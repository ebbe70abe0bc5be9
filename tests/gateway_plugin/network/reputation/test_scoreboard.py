import random

import pytest

from gateway_plugin.config.network import ReputationConfig
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.reputation.standing import Score, Standing, State
from gateway_plugin.network.reputation.steering import traffic_weights

POLICY = ReputationConfig()


def play(board, means, rounds, judge="v1", spread=1.5, now=1.0, **fields):
    noise = random.Random(rounds)
    for _ in range(rounds):
        for node, mean in means.items():
            board.observe(Score("r", "m", node, judge, noise.gauss(mean, spread), **fields), POLICY)
        board.review(POLICY, now)
    return board


def states(board):
    return {node: standing.state for node, standing in board.standings.items()}


def weights(board, **owners):
    return traffic_weights(board.standings, dict.fromkeys(board.standings, "") | owners, 0.02)


def test_a_cheat_is_quarantined_with_evidence_and_the_honest_share_evenly():
    board = play(Scoreboard(), {"a": 7, "b": 7, "cheat": 2}, 10)
    assert states(board) == {"a": "active", "b": "active", "cheat": "quarantined"}
    assert weights(board) == {"a": 1, "b": 1, "cheat": 0.04}
    assert "points below" in board.standings["cheat"].evidence
    assert board.standings["a"].evidence == ""


def test_two_cheats_cannot_hide_behind_each_other():
    board = play(Scoreboard(), {"a": 7, "x": 2, "y": 2}, 40)
    assert states(board) == {"a": "active", "x": "quarantined", "y": "quarantined"}


@pytest.mark.parametrize("mean", [0.5, 8])
def test_nodes_that_score_alike_all_keep_their_traffic(mean):
    assert weights(play(Scoreboard(), dict.fromkeys("abc", mean), 200)) == dict.fromkeys("abc", 1)


def test_the_interval_narrows_around_the_truth_and_widens_with_silence():
    board = play(Scoreboard(), {"a": 6}, 5)
    early = board.standings["a"].quality
    late = play(board, {"a": 6}, 100).standings["a"].quality
    assert late.error < early.error / 2
    assert late.low() < 6 < late.high()
    board.review(POLICY, now=30 * 86400)
    assert board.standings["a"].quality.error > 3 * late.error


def test_a_long_good_record_does_not_shelter_a_turncoat():
    board = play(Scoreboard(), dict.fromkeys("abc", 7), 500)
    assert states(play(board, {"a": 7, "b": 7, "c": 2}, 50))["c"] == "quarantined"


def test_the_way_back_goes_through_probation():
    board = play(Scoreboard(), {"a": 7, "b": 7, "c": 2}, 30)
    seen = [states(play(board, dict.fromkeys("abc", 7), 1, spread=0))["c"] for _ in range(80)]
    assert list(dict.fromkeys(seen)) == ["quarantined", "probation", "active"]


def test_a_slightly_weaker_model_is_flagged_but_not_thrown_out():
    standing = play(Scoreboard(), {"a": 7, "b": 7, "c": 6}, 300, spread=0.8).standings["c"]
    assert standing.flagged
    assert standing.state is State.ACTIVE
    assert 0.1 < standing.merit < 1


def test_hard_prompts_do_not_count_against_the_node_that_draws_them():
    board = Scoreboard()
    for _ in range(200):
        play(board, {"a": 8, "b": 8}, 1, spread=0, stratum="easy")
        play(board, {"a": 3, "b": 3}, 1, spread=0, stratum="hard")
    for _ in range(60):
        play(board, {"a": 8}, 1, spread=0, stratum="easy")
        play(board, {"b": 3}, 1, spread=0, stratum="hard")
    assert weights(board) == {"a": 1, "b": 1}


def test_a_prompt_that_the_peers_failed_too_counts_for_less():
    board = play(Scoreboard(), dict.fromkeys("abc", 8), 20, spread=0)
    shared = Score("r", "m", "a", "v1", 2.0, peers=(("b", 2.0), ("c", 2.0)))
    assert board.observe(shared, POLICY) == pytest.approx(6)


def test_a_harsher_judge_is_not_held_against_those_it_has_scored():
    board = play(Scoreboard(), dict.fromkeys("abc", 8), 50)
    play(board, {"a": 3, "b": 3}, 100, judge="v2")
    assert weights(board) == dict.fromkeys("abc", 1)
    assert board.standings["a"].judge == "v2"


def test_a_node_that_refuses_hard_prompts_is_no_yardstick():
    board = Scoreboard()
    board.note_attempts("picky", "", answers=60, failures=40, now=1.0)
    assert weights(play(board, {"honest": 6, "picky": 9.5}, 100))["honest"] == 1


def test_a_newcomer_is_on_probation_unless_its_owner_is_in_quarantine():
    board = Scoreboard()
    board.note_attempts("old", "mallory", 1, 0, 1.0)
    play(board, {"a": 7, "b": 7, "old": 2}, 15)
    board.note_attempts("renamed", "mallory", 1, 0, 1.0)
    board.note_attempts("new", "alice", 1, 0, 1.0)
    board.review(POLICY, 1.0)
    assert (states(board)["renamed"], weights(board)["new"]) == ("quarantined", 0.25)
    assert states(play(board, {"new": 7}, 10))["new"] == "active"


def test_an_owners_nodes_divide_one_share():
    standings = dict.fromkeys("abcd", Standing(State.ACTIVE))
    owners = {"a": "", "b": "one", "c": "one", "d": "two"}
    assert traffic_weights(standings, owners, 0.02) == {"a": 1, "b": 0.5, "c": 0.5, "d": 1}


def test_a_model_whose_nodes_are_all_in_quarantine_is_still_served():
    standings = {"a": Standing(State.QUARANTINED), "b": Standing(State.BANNED)}
    assert traffic_weights(standings, {"a": "", "b": ""}, 0.02) == {"a": 1, "b": 0}


def test_the_board_is_bounded():
    board = Scoreboard()
    for number in range(2100):
        board.note_attempts(str(number), "", 1, 0, now=number)
    board.review(POLICY, 2100)
    assert len(board.standings) == 2000
    assert "2099" in board.standings
