import json
from itertools import combinations

import choix
import numpy as np
import pytest

STRENGTHS = np.array([0.9, 0.3, -0.2, -1.0])


@pytest.fixture
def board(assay, tmp_path):
    def rank(rows, *options):
        path = tmp_path / "results.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        if options:
            return assay("leaderboard", path, *options)
        return {row["model"]: row for row in assay("leaderboard", path, "--json").json()["models"]}

    return rank


def battle(first, second, winner="model_a", **more):
    return {"model_a": str(first), "model_b": str(second), "winner": winner, **more}


def tournament(count, seed=0):
    random = np.random.default_rng(seed)
    for _ in range(count):
        first, second = random.choice(4, 2, replace=False)
        won = random.logistic() < STRENGTHS[first] - STRENGTHS[second]
        yield battle(first, second, "model_a" if won else "model_b")


def strengths(ranked):
    return [ranked[str(model)]["strength"] for model in range(4)]


def test_ties_and_weights_give_the_strengths_of_choix(board):
    rows, pairs = [], []
    for number, row in enumerate(tournament(200)):
        row |= {"weight": 1 + number % 3} | ({"winner": "tie"} if number % 7 == 0 else {})
        pair = int(row["model_a"]), int(row["model_b"])
        halves = {"model_a": [pair] * 2, "model_b": [pair[::-1]] * 2, "tie": [pair, pair[::-1]]}
        rows.append(row)
        pairs += halves[row["winner"]] * row["weight"]
    assert strengths(board(rows)) == pytest.approx(choix.ilsr_pairwise(4, pairs), abs=1e-6)


def test_scores_with_gaps_rank_as_the_battles_that_they_imply(board):
    random = np.random.default_rng(0)
    table = [
        {str(model): random.integers(3) / 2 for model in range(4) if random.random() < 0.8}
        for _ in range(40)
    ]
    battles = [
        battle(a, b, ["tie", "model_a", "model_b"][int(np.sign(scores[a] - scores[b]))])
        for scores in table
        for a, b in combinations(scores, 2)
    ]
    from_scores = board({"scores": scores} for scores in table)
    assert strengths(from_scores) == pytest.approx(strengths(board(battles)))


def test_intervals_cover_the_true_strengths(board):
    covered = [
        row["low"] < STRENGTHS[int(model)] < row["high"]
        for seed in range(25)
        for model, row in board(tournament(150, seed)).items()
    ]
    assert 0.88 <= np.mean(covered) < 1


def test_repeating_a_prompts_battles_does_not_narrow_the_intervals(board):
    rows = [row | {"prompt": f"p{n}"} for n, row in enumerate(tournament(100))]
    once, often = board(rows)["0"], board(rows * 9)["0"]
    assert (often["low"], often["high"]) == pytest.approx((once["low"], once["high"]))


def test_groups_that_never_met_are_ranked_apart(board):
    rows = [*tournament(60), battle("x", "y"), battle("x", "y"), battle("y", "x")]
    ranked = board(rows)
    assert [(ranked[name]["group"], ranked[name]["rank"]) for name in "xy"] == [(2, 1), (2, 2)]
    assert ranked["x"]["strength"] == pytest.approx(np.log(2) / 2)
    assert "2 groups" in board(rows, "--seed", 0).err


def test_an_undefeated_model_is_finite_and_has_no_upper_bound(board):
    rows = [*tournament(60), *[battle("champion", 0)] * 8]
    champion = board(rows)["champion"]
    assert (champion["rank"], champion["high"]) == (1, None)
    assert 0 < champion["low"] < champion["strength"] < 5
    table = board(rows, "--seed", 0)
    assert "champion never lost" in table.err
    assert table.out.splitlines()[2].split()[:2] == ["1", "champion"]
