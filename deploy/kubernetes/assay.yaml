# The gateway's configuration. Its variables come from the Secret named `assay`.
models:
  small:
    like: gpt-4o-mini-2024-07-18
    input_usd_per_mtok: 0.15
    output_usd_per_mtok: 0.6
    nodes:
      - {name: small, url: "http://small:8000/v1"}
  large:
    like: claude-3-5-sonnet-20241022
    input_usd_per_mtok: 3
    output_usd_per_mtok: 15
    nodes:
      - {name: large, url: "http://large:8000/v1"}

keys:
  - {name: application, key_env: ASSAY_CLIENT_KEY}
  - {name: operator, key_env: ASSAY_ADMIN_KEY, roles: [admin]}

# Replicas share one ledger and one audit secret.
ledger: {url_env: ASSAY_LEDGER_URL}
judging: {audit_secret_env: ASSAY_AUDIT_SECRET}

# engines:
#   judging: triton
#   triton: {endpoints: ["assay-triton:8001"]}
