"""Calls to the network's services, for tests."""

import grpc
from google.protobuf.message_factory import GetMessageClass

from assay import GatewayError
from assay.v1 import consensus_pb2, nodes_pb2, rewards_pb2

_METHODS = {
    method.name: method
    for module in (consensus_pb2, nodes_pb2, rewards_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def call(gateway, name, key=None, **fields):
    method = _METHODS[name]
    request = GetMessageClass(method.input_type)(**fields)
    metadata = [("authorization", f"Bearer {key}")] if key else []
    with grpc.insecure_channel(gateway.address) as channel:
        send = channel.unary_unary(f"/{method.containing_service.full_name}/{name}")
        try:
            reply = send(request.SerializeToString(), timeout=60, metadata=metadata)
        except grpc.RpcError as error:
            raise GatewayError(error.code(), error.details()) from None
    return GetMessageClass(method.output_type).FromString(reply)


def keys(**roles):
    """The `keys` section, and the environment, in which each key's secret is its name."""
    listed = [
        {"name": name, "key_env": name.upper(), "roles": [role]} for name, role in roles.items()
    ]
    return listed, {name.upper(): name for name in roles}
