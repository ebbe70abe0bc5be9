"""Exports torch modules to the formats that the gateway serves."""
