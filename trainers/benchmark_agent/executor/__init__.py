"""From a plan to verified items."""
