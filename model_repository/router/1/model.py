"""The ECC router: a prompt in, a decision out."""

from gateway_plugin.triton.router import RouterBackend


class TritonPythonModel(RouterBackend):
    pass
