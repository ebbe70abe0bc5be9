CREATE TABLE migrations (version INTEGER PRIMARY KEY);
CREATE TABLE documents (
    kind TEXT, name TEXT, revision BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (kind, name));
CREATE TABLE members (
    name TEXT PRIMARY KEY, owner TEXT NOT NULL, account TEXT NOT NULL, listing TEXT NOT NULL,
    expires DOUBLE PRECISION NOT NULL, drained INTEGER NOT NULL, stamp BIGINT NOT NULL);
CREATE TABLE receipts (
    id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL);
CREATE INDEX receipts_by_time ON receipts (at);
CREATE TABLE scores (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at DOUBLE PRECISION NOT NULL, epoch BIGINT NOT NULL, request_id TEXT NOT NULL,
    model TEXT NOT NULL, node TEXT NOT NULL, judge TEXT NOT NULL, stratum TEXT NOT NULL,
    score DOUBLE PRECISION NOT NULL, adjusted BIGINT NOT NULL, texts TEXT);
CREATE INDEX scores_by_time ON scores (at);
CREATE TABLE work (
    epoch BIGINT, model TEXT, node TEXT, answers BIGINT NOT NULL, failures BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL, claimed_tokens BIGINT NOT NULL,
    cost_nano_usd BIGINT NOT NULL, PRIMARY KEY (epoch, model, node));
CREATE INDEX work_by_node ON work (node);
CREATE TABLE marks (
    epoch BIGINT, model TEXT, node TEXT, judge TEXT, scores BIGINT NOT NULL,
    total BIGINT NOT NULL, PRIMARY KEY (epoch, model, node, judge));
CREATE TABLE services (
    epoch BIGINT, evaluator TEXT, votes BIGINT NOT NULL, missed BIGINT NOT NULL,
    closeness BIGINT NOT NULL, delay BIGINT NOT NULL, PRIMARY KEY (epoch, evaluator));
CREATE TABLE settlements (
    epoch BIGINT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, budget BIGINT NOT NULL,
    formula INTEGER NOT NULL, policy TEXT NOT NULL);
CREATE TABLE payouts (
    epoch BIGINT, node TEXT, amount BIGINT NOT NULL, role TEXT, account TEXT NOT NULL,
    jobs BIGINT NOT NULL, failures BIGINT NOT NULL, quality DOUBLE PRECISION NOT NULL,
    overclaimed INTEGER NOT NULL, PRIMARY KEY (epoch, role, node));
CREATE TABLE corrections (
    epoch BIGINT, node TEXT, role TEXT, reason TEXT, amount BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL, PRIMARY KEY (epoch, role, node, reason));
CREATE TABLE evaluators (
    name TEXT PRIMARY KEY, trust DOUBLE PRECISION NOT NULL, seen DOUBLE PRECISION NOT NULL);
CREATE TABLE rounds (
    id TEXT PRIMARY KEY, opened DOUBLE PRECISION NOT NULL, deadline DOUBLE PRECISION NOT NULL,
    due DOUBLE PRECISION, record TEXT, consensus DOUBLE PRECISION);
CREATE INDEX rounds_by_due ON rounds (due);
CREATE INDEX rounds_by_time ON rounds (opened);
CREATE TABLE ballots (
    round TEXT REFERENCES rounds ON DELETE CASCADE, evaluator TEXT, vote DOUBLE PRECISION,
    at DOUBLE PRECISION, PRIMARY KEY (round, evaluator));
CREATE TABLE traffic (
    id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, key_name TEXT NOT NULL,
    request_id TEXT NOT NULL, prompt TEXT NOT NULL, model TEXT NOT NULL, node TEXT NOT NULL,
    propensity DOUBLE PRECISION NOT NULL, expected DOUBLE PRECISION NOT NULL,
    output_chars BIGINT NOT NULL, feedback DOUBLE PRECISION);
CREATE INDEX traffic_by_time ON traffic (at);
CREATE INDEX traffic_by_request ON traffic (key_name, request_id);
CREATE TABLE traffic_scores (
    served TEXT REFERENCES traffic ON DELETE CASCADE, node TEXT,
    score DOUBLE PRECISION NOT NULL, PRIMARY KEY (served, node));
