models:
  adder:
    input_usd_per_mtok: 1.0
    output_usd_per_mtok: 2.0
    nodes:
    - name: adder
      url: http://127.0.0.1:29431/v1
  atlas:
    input_usd_per_mtok: 3.0
    output_usd_per_mtok: 6.0
    nodes:
    - name: atlas
      url: http://127.0.0.1:29431/v1
  abacus:
    input_usd_per_mtok: 0.5
    output_usd_per_mtok: 1.0
    nodes:
    - name: abacus
      url: http://127.0.0.1:29431/v1
