"""Turns the votes of evaluators, some of them dishonest, into one score."""
