groups:
  - name: assay-learning
    rules:
      - alert: AssayModelBelowProfile
        expr: avg by (model, source) (assay_model_shortfall) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "By its {{ $labels.source }}, {{ $labels.model }} answers worse than its profile says. Calibrate or retrain."
