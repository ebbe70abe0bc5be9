from gateway_plugin.config.learning import LearningConfig
from gateway_plugin.learning import records
from gateway_plugin.learning.records import Judged, Rated, Record, Served

DAY = 86400


def served(name, at, key="app", request_id="r"):
    return Served(name, at, key, request_id, "Why?", "small", "n1", 0.25, 0.5, 12)


def test_scores_and_feedback_find_their_request(ledger):
    requests = [served("old", 1), served("new", 2), served("theirs", 3, "other")]
    scores = [Judged("n1", 0.5, "old"), Judged("n2", 0.75, "old"), Judged("n1", 1.0, "unstored")]
    for _ in range(2):
        records.add(ledger, requests, scores)
    assert records.rate(ledger, "app", "r", 0.25) == Rated("small", 0.5, None)
    assert records.rate(ledger, "app", "r", 1.0).before == 0.25
    assert records.rate(ledger, "stranger", "r", 0.0) is None
    assert records.read(ledger, LearningConfig(), 4) == [
        Record(requests[0], None, {"n1": 0.5, "n2": 0.75}),
        Record(requests[1], 1.0),
        Record(requests[2]),
    ]


def test_records_expire_and_a_flood_pushes_out_only_its_own(ledger):
    flood = [served(f"f{n}", 3 * DAY + n, "flood") for n in range(9)]
    stale = [Judged("n1", 0.5, "stale")]
    records.add(ledger, [served("stale", DAY), served("kept", 2.5 * DAY), *flood], stale)
    records.prune(ledger, LearningConfig(retention_days=2, max_records_per_key=2), 4 * DAY)
    left = records.read(ledger, LearningConfig(), 4 * DAY)
    assert [record.served.id for record in left] == ["kept", "f7", "f8"]
    assert not ledger.run("SELECT * FROM traffic_scores")
