"""Trains the router: ECC clusters, the gate, predicted quality, and evidence for the dial."""
