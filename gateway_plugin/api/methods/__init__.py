"""A module for each service. Each has `methods(gateway)`, which lists what it serves."""

import importlib
import pkgutil

from gateway_plugin.api.method import Method
from gateway_plugin.server.gateway import Gateway


def all_methods(gateway: Gateway) -> list[Method]:
    services = (found.name for found in pkgutil.iter_modules(__path__, f"{__name__}."))
    return [
        method for name in services for method in importlib.import_module(name).methods(gateway)
    ]
