"""The MiniLM judge."""

from gateway_plugin.triton.judges import TierBackend


class TritonPythonModel(TierBackend):
    pass
