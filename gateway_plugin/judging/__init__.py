"""Scores an answer from 0 to 10, with or without a reference. `cascade` is the entry point."""
