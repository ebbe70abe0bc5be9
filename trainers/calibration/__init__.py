"""From a list of endpoints to a router that knows their models."""
