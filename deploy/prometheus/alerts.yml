groups:
  - name: assay
    rules:
      - alert: AssayDown
        expr: max(up{job="assay"} or vector(0)) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No gateway answers."

      - alert: AssayRequestsFailing
        expr: >-
          sum(rate(assay_requests_total{code=~"internal|unavailable|deadline_exceeded"}[5m]))
          / sum(rate(assay_requests_total{api!~"http:dashboard|http:unknown"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of requests fail. The log names the nodes."

      - alert: AssayShedding
        expr: >-
          sum(rate(assay_requests_total{code="overloaded"}[5m]))
          / sum(rate(assay_requests_total{api!~"http:dashboard|http:unknown"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests get 429. Add nodes or replicas, or raise a limit."

      - alert: AssayModelUnavailable
        expr: max by (model) (assay_node_available) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Every node of {{ $labels.model }} is tripped or rate-limited."

      - alert: AssayConfigRefused
        expr: max by (instance) (assay_config_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses its changed configuration, and would not start with it."

      - alert: AssayArtifactRefused
        expr: max by (kind) (assay_artifact_refused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} artifact does not load. See `assay artifacts list`."

      - alert: AssayTrafficDrifted
        expr: avg(assay_route_drift) > 0.5
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Traffic is unlike the router's training prompts. Retrain it on your own."

      - alert: AssayAnswersUnscored
        expr: sum by (cause) (rate(assay_unscored_answers_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Sampled answers go unscored ({{ $labels.cause }})."

      - alert: AssayTritonDown
        expr: max by (model) (assay_triton_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No Triton server answers for {{ $labels.model }}."

      - alert: AssayLedgerDown
        expr: min(assay_ledger_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A gateway cannot reach the ledger, so scores and earnings are not being recorded."

      - alert: AssayNodeQuarantined
        expr: max by (model, node) (assay_node_state{state="quarantined"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is quarantined for its answers as {{ $labels.model }}."

      - alert: AssayNodeFlagged
        expr: max by (model, node) (assay_node_flagged) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} scores below the other nodes of {{ $labels.model }}, and may run a weaker model."
