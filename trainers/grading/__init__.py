"""Asks models a set of questions, and grades their answers."""
