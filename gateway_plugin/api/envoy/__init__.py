"""Envoy's external processing: Assay decides, and Envoy carries the request."""
