"""Chooses a model for a prompt: filter, estimate, pick."""
