"""Scores an answer without a reference."""
