"""The public Python surface of Assay: these names, and the generated modules in `assay.v1`."""

from assay.client import Client, GatewayError

__all__ = ["Client", "GatewayError"]
