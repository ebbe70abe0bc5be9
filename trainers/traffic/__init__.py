"""Trains a router on the gateway's own traffic, and decides whether it may serve."""
