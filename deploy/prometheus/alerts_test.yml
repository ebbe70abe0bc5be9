# promtool test rules alerts_test.yml: each alert fires on a fault, and stays quiet short of it.
rule_files: [alerts.yml]
tests:
  - name: AssayDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="assay", instance="a"}', values: 0x90}
      - {series: 'up{job="assay", instance="b"}', values: 0x90}
    alert_rule_test:
      - alertname: AssayDown
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No gateway answers."
  - name: AssayDown stays quiet
    interval: 1m
    input_series:
      - {series: 'up{job="assay", instance="a"}', values: 0x90}
      - {series: 'up{job="assay", instance="b"}', values: 1x90}
    alert_rule_test: [{alertname: AssayDown, eval_time: 80m, exp_alerts: []}]

  - name: AssayRequestsFailing fires
    interval: 1m
    input_series:
      - {series: 'assay_requests_total{api="http:chat", code="ok"}', values: 0+90x90}
      - {series: 'assay_requests_total{api="http:chat", code="unavailable"}', values: 0+10x90}
    alert_rule_test:
      - alertname: AssayRequestsFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Over 5% of requests fail. The log names the nodes."
  - name: AssayRequestsFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_requests_total{api="http:chat", code="ok"}', values: 0+99x90}
      - {series: 'assay_requests_total{api="http:chat", code="unavailable"}', values: 0+1x90}
    alert_rule_test: [{alertname: AssayRequestsFailing, eval_time: 80m, exp_alerts: []}]

  - name: AssayShedding fires
    interval: 1m
    input_series:
      - {series: 'assay_requests_total{api="http:chat", code="ok"}', values: 0+90x90}
      - {series: 'assay_requests_total{api="http:chat", code="overloaded"}', values: 0+10x90}
    alert_rule_test:
      - alertname: AssayShedding
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Over 5% of requests get 429. Add nodes or replicas, or raise a limit."
  - name: AssayShedding stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_requests_total{api="http:chat", code="ok"}', values: 0+99x90}
      - {series: 'assay_requests_total{api="http:chat", code="overloaded"}', values: 0+1x90}
    alert_rule_test: [{alertname: AssayShedding, eval_time: 80m, exp_alerts: []}]

  - name: AssayModelUnavailable fires
    interval: 1m
    input_series:
      - {series: 'assay_node_available{model="small", node="a"}', values: 0x90}
      - {series: 'assay_node_available{model="small", node="b"}', values: 0x90}
    alert_rule_test:
      - alertname: AssayModelUnavailable
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical, model: small}
            exp_annotations:
              summary: "Every node of small is tripped or rate-limited."
  - name: AssayModelUnavailable stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_node_available{model="small", node="a"}', values: 0x90}
      - {series: 'assay_node_available{model="small", node="b"}', values: 1x90}
    alert_rule_test: [{alertname: AssayModelUnavailable, eval_time: 80m, exp_alerts: []}]

  - name: AssayConfigRefused fires
    interval: 1m
    input_series:
      - {series: 'assay_config_refused{instance="a"}', values: 1x90}
    alert_rule_test:
      - alertname: AssayConfigRefused
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a refuses its changed configuration, and would not start with it."
  - name: AssayConfigRefused stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_config_refused{instance="a"}', values: 1x2 0x87}
    alert_rule_test: [{alertname: AssayConfigRefused, eval_time: 80m, exp_alerts: []}]

  - name: AssayArtifactRefused fires
    interval: 1m
    input_series:
      - {series: 'assay_artifact_refused{kind="router"}', values: 1x90}
    alert_rule_test:
      - alertname: AssayArtifactRefused
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: router}
            exp_annotations:
              summary: "A router artifact does not load. See `assay artifacts list`."
  - name: AssayArtifactRefused stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_artifact_refused{kind="router"}', values: 0x90}
    alert_rule_test: [{alertname: AssayArtifactRefused, eval_time: 80m, exp_alerts: []}]

  - name: AssayTrafficDrifted fires
    interval: 1m
    input_series:
      - {series: 'assay_route_drift', values: 0.6x90}
    alert_rule_test:
      - alertname: AssayTrafficDrifted
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "Traffic is unlike the router's training prompts. Retrain it on your own."
  - name: AssayTrafficDrifted stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_route_drift', values: 0.2x90}
    alert_rule_test: [{alertname: AssayTrafficDrifted, eval_time: 80m, exp_alerts: []}]

  - name: AssayAnswersUnscored fires
    interval: 1m
    input_series:
      - {series: 'assay_unscored_answers_total{cause="queue_full"}', values: 0+5x90}
    alert_rule_test:
      - alertname: AssayAnswersUnscored
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, cause: queue_full}
            exp_annotations:
              summary: "Sampled answers go unscored (queue_full)."
  - name: AssayAnswersUnscored stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_unscored_answers_total{cause="queue_full"}', values: 0 5x89}
    alert_rule_test: [{alertname: AssayAnswersUnscored, eval_time: 80m, exp_alerts: []}]

  - name: AssayTritonDown fires
    interval: 1m
    input_series:
      - {series: 'assay_triton_up{model="cascade", endpoint="a"}', values: 0x90}
      - {series: 'assay_triton_up{model="cascade", endpoint="b"}', values: 0x90}
    alert_rule_test:
      - alertname: AssayTritonDown
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: cascade}
            exp_annotations:
              summary: "No Triton server answers for cascade."
  - name: AssayTritonDown stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_triton_up{model="cascade", endpoint="a"}', values: 0x90}
      - {series: 'assay_triton_up{model="cascade", endpoint="b"}', values: 1x90}
    alert_rule_test: [{alertname: AssayTritonDown, eval_time: 80m, exp_alerts: []}]

  - name: AssayLedgerDown fires
    interval: 1m
    input_series:
      - {series: 'assay_ledger_up{instance="a"}', values: 0x90}
      - {series: 'assay_ledger_up{instance="b"}', values: 1x90}
    alert_rule_test:
      - alertname: AssayLedgerDown
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A gateway cannot reach the ledger, so scores and earnings are not being recorded."
  - name: AssayLedgerDown stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_ledger_up{instance="a"}', values: 1x90}
      - {series: 'assay_ledger_up{instance="b"}', values: 1x90}
    alert_rule_test: [{alertname: AssayLedgerDown, eval_time: 80m, exp_alerts: []}]

  - name: AssayNodeQuarantined fires
    interval: 1m
    input_series:
      - {series: 'assay_node_state{model="small", node="a", state="quarantined"}', values: 1x90}
      - {series: 'assay_node_state{model="small", node="b", state="active"}', values: 1x90}
    alert_rule_test:
      - alertname: AssayNodeQuarantined
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: small, node: a}
            exp_annotations:
              summary: "a is quarantined for its answers as small."
  - name: AssayNodeQuarantined stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_node_state{model="small", node="b", state="active"}', values: 1x90}
    alert_rule_test: [{alertname: AssayNodeQuarantined, eval_time: 80m, exp_alerts: []}]

  - name: AssayNodeFlagged fires
    interval: 1m
    input_series:
      - {series: 'assay_node_flagged{model="small", node="a"}', values: 1x90}
    alert_rule_test:
      - alertname: AssayNodeFlagged
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: info, model: small, node: a}
            exp_annotations:
              summary: "a scores below the other nodes of small, and may run a weaker model."
  - name: AssayNodeFlagged stays quiet
    interval: 1m
    input_series:
      - {series: 'assay_node_flagged{model="small", node="a"}', values: 0x90}
    alert_rule_test: [{alertname: AssayNodeFlagged, eval_time: 80m, exp_alerts: []}]
