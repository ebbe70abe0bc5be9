"""Competency Gaps (arXiv 2512.20638): concepts from a sparse autoencoder, and what they show."""
