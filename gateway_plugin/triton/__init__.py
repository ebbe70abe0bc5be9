"""Assay inside Triton: the models, their tensors, the repository and a local server."""
