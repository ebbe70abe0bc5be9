"""Trains the router: ECC clusters, the gate, calibrated quality, and evidence for the dial."""
