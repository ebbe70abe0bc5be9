"""From a requirement to a plan: design, grounding and allocation."""
