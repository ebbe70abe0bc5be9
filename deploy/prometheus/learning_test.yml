rule_files: [learning.yml]
tests:
  - name: AssayModelBelowProfile fires for the model that fell, and for no other
    interval: 1m
    input_series:
      - {series: 'assay_model_shortfall{model="large", source="judges", worker="0"}', values: 0.3x60}
      - {series: 'assay_model_shortfall{model="large", source="judges", worker="1"}', values: 0.2x60}
      - {series: 'assay_model_shortfall{model="small", source="judges", worker="0"}', values: 0.05x60}
    alert_rule_test:
      - {alertname: AssayModelBelowProfile, eval_time: 10m, exp_alerts: []}
      - alertname: AssayModelBelowProfile
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, model: large, source: judges}
            exp_annotations:
              summary: "By its judges, large answers worse than its profile says. Calibrate or retrain."
