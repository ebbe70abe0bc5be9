"""Trains, publishes and evaluates the judges."""
