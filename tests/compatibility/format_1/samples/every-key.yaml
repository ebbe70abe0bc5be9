# Every key, each away from its default wherever it can be.
format_version: 1
models:
  adder:
    input_usd_per_mtok: 0.15
    output_usd_per_mtok: 0.6
    context_tokens: 8000
    tools: true
    images: false
    audio: false
    json_schema: true
    nodes:
      - name: north
        url: http://127.0.0.1:29431/v1/
        api_key_env: NORTH_KEY
        model: adder-q4
        max_concurrency: 4
        protocols: [chat, messages]
  cousin: {cost_weight: 2.5, like: atlas}
  private: {cost_weight: 1, routable: false}
routing:
  quality: 0.95
  aliases: {cheap: "auto:0.8", sums: adder}
  max_cost_usd: 0.02
  shadow: true
  canary_share: 0.1
judging:
  sample_rate: 0.5
  queue: 64
  processes: 2
  budget_ms: 40
  audit_share: 0.2
  audit_secret_env: AUDIT_SECRET
  calibrator: gradient
learning:
  enabled: true
  exploration: 0.02
  retention_days: 14
  max_records_per_key: 500
  half_life_days: 3
network:
  allowed_urls: ["http://127.0.0.1:29431"]
  lease_seconds: 45
  reputation: {steer: false, half_life: 80, margin: 1.5, exploration: 0.05, probation: 20}
  audits:
    fan_out_share: 0.03
    peers: 3
    known_share: 0.01
    known_answers: known.jsonl
    usd_per_hour: 0.5
  consensus: {share: 0.1, rule: median, panel: 7, quorum: 4, deadline_seconds: 90}
  rewards: {alpha: 2, beta: 0.3, evaluator_share: 0.1, rates: {adder: 1.5}}
ledger: {url_env: LEDGER_URL, retention_days: 60, max_records: 1000, store_text: true}
engines:
  routing: triton
  judging: none
  triton:
    endpoints: ["127.0.0.1:29431"]
    tls: {ca: ca.pem, certificate: client.pem, key: client.key}
    routing_timeout_seconds: 0.25
    judging_timeout_seconds: 30
    judging_fallback: true
upstream:
  connect_seconds: 2
  silence_seconds: 60
  total_seconds: 300
  max_reply_bytes: 1000000
  max_attempts: 3
  breaker_failures: 5
  breaker_seconds: 20
limits: {max_body_bytes: 2000000, max_batch: 100, max_in_flight: 50}
server:
  host: localhost
  http_port: 8081
  grpc_port: 50052
  workers: 2
  tls: {certificate: server.pem, key: server.key, client_ca: ca.pem}
  allow_unauthenticated: true
  drain_seconds: 5
  log_level: warning
keys:
  - name: app
    key_env: APP_KEY
    roles: [client, relay]
    requests_per_minute: 120
    models: [adder, cousin]
    fan_out: false
  - name: operator
    sha256: "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
    roles: [admin, evaluator, node]
