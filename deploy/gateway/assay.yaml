# The gateway's configuration for compose.yaml. Put your own models and servers here, and in
# ../envoy/envoy.yaml if you use Envoy. `like` names the known model whose profile a model borrows.
models:
  small:
    like: gpt-4o-mini-2024-07-18
    input_usd_per_mtok: 0.15
    output_usd_per_mtok: 0.6
    nodes:
      - {name: small-1, url: "http://host.docker.internal:9001/v1"}
      - {name: small-2, url: "http://host.docker.internal:9002/v1"}
  large:
    like: claude-3-5-sonnet-20241022
    input_usd_per_mtok: 3
    output_usd_per_mtok: 15
    nodes:
      - {name: large-1, url: "http://host.docker.internal:9003/v1"}

keys:
  - {name: application, key_env: ASSAY_CLIENT_KEY}
  - {name: envoy, key_env: ASSAY_RELAY_KEY, roles: [relay]}
  - {name: operator, key_env: ASSAY_ADMIN_KEY, roles: [admin]}

engines:
  judging: triton
  triton: {endpoints: ["triton:8001"]}

ledger: {url_env: ASSAY_LEDGER_URL}
