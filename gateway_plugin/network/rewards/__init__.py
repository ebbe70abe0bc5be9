"""Divides an epoch's budget among nodes and evaluators, by quality less cost."""
