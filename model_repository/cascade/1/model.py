"""The cascade: an answer in, a score out, by way of whichever judges are published."""

from gateway_plugin.triton.judges import CascadeBackend


class TritonPythonModel(CascadeBackend):
    pass
