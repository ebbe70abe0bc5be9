"""The HTTP port: the LLM proxy's routes, the JSON API, the dashboard, metrics and probes."""
