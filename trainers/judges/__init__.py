"""Trains, calibrates and measures the judges."""
