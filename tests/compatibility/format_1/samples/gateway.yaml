models:
  adder:
    input_usd_per_mtok: 1
    output_usd_per_mtok: 2
    nodes:
    - name: north
      url: http://127.0.0.1:29431/v1
    - name: south
      url: http://127.0.0.1:29431/v1
    - name: noisy
      url: http://127.0.0.1:29431/v1
  atlas:
    cost_weight: 3
    nodes:
    - name: west
      url: http://127.0.0.1:29431/v1
keys:
- name: admin
  key_env: ADMIN
  roles:
  - admin
- name: app
  key_env: APP
  roles:
  - client
- name: acme
  key_env: ACME
  roles:
  - node
- name: eva
  key_env: EVA
  roles:
  - evaluator
- name: eve
  key_env: EVE
  roles:
  - evaluator
- name: evi
  key_env: EVI
  roles:
  - evaluator
judging:
  sample_rate: 1.0
  audit_share: 0.5
  calibrator: ema
learning:
  enabled: true
  retention_days: 36500
ledger:
  retention_days: 36500
  store_text: true
network:
  allowed_urls:
  - http://127.0.0.1:29431
  lease_seconds: 3153600000
  consensus:
    panel: 3
    quorum: 3
    deadline_seconds: 3153600000
  rewards:
    alpha: 1.5
    beta: 0.1
    evaluator_share: 0.3
    rates:
      atlas: 2
