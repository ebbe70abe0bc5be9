"""Builds an evaluation set from a requirement, after Benchmark Agent (arXiv 2606.06462)."""
