"""Builds the gateway from its components, and runs it in one or several processes."""
