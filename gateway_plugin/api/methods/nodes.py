"""assay.v1.NodeService."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from pydantic import ValidationError

from assay.v1 import nodes_pb2 as pb
from gateway_plugin.api.methods.judge import score_response
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.api.methods.names import acting_for, owner_name, valid_id, valid_name
from gateway_plugin.config import Config
from gateway_plugin.config.allow_list import is_allowed
from gateway_plugin.config.models import NodeConfig
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, NotFound, PermissionDenied
from gateway_plugin.fileio.schema import describe
from gateway_plugin.network.ledger import members
from gateway_plugin.network.ledger.writer import LedgerWriter
from gateway_plugin.network.membership import Membership, NodeRow, configured_names
from gateway_plugin.network.relay import Relay, RelayedOutputs
from gateway_plugin.runtime.access import Caller
from gateway_plugin.storage.threaded import ThreadedDatabase

_MOST_OUTPUTS = 64
_LONGEST_FIELD = 2000


@dataclass(frozen=True)
class NodeService:
    database: ThreadedDatabase
    writer: LedgerWriter
    membership: Membership
    relay: Relay
    config: Callable[[], Config]

    async def register(self, request: pb.RegisterRequest, context: Context) -> pb.RegisterResponse:
        config, name = self.config(), valid_name(request.node, "node")
        account = request.payout_account and valid_name(request.payout_account, "payout_account")
        if name in configured_names(config):
            raise PermissionDenied(f"the name {name} belongs to one of the operator's nodes")
        listing = _listing(request, context.caller, config)
        owner, lease = owner_name(context.caller, name), config.network.lease_seconds
        await self.database.write(
            lambda ledger: members.register(
                ledger, name, owner, account, listing, time.time() + lease
            )
        )
        await self.writer.refresh()
        return pb.RegisterResponse(lease_seconds=lease)

    async def heartbeat(
        self, request: pb.HeartbeatRequest, context: Context
    ) -> pb.HeartbeatResponse:
        name, owner = valid_name(request.node, "node"), acting_for(context.caller)
        lease = self.config().network.lease_seconds
        await self.database.write(
            lambda ledger: members.renew(ledger, name, owner, time.time() + lease)
        )
        standings = map(_standing, self.membership.rows_of(name))
        return pb.HeartbeatResponse(lease_seconds=lease, standings=standings)

    async def drain(self, request: pb.DrainRequest, context: Context) -> pb.DrainResponse:
        name, owner = valid_name(request.node, "node"), acting_for(context.caller)
        await self.database.write(lambda ledger: members.drain(ledger, name, owner))
        await self.writer.refresh()
        return pb.DrainResponse()

    async def list_nodes(self, _: pb.ListNodesRequest, __: Context) -> pb.ListNodesResponse:
        await self.writer.refresh()
        return pb.ListNodesResponse(standings=map(_standing, self.membership.table()))

    async def submit(
        self, request: pb.SubmitOutputsRequest, context: Context
    ) -> pb.SubmitOutputsResponse:
        outputs = {
            valid_name(one.node, "node"): one.output if one.HasField("output") else None
            for one in request.outputs
        }
        if not 0 < len(outputs) == len(request.outputs) <= _MOST_OUTPUTS:
            raise InvalidInput(f"give 1 to {_MOST_OUTPUTS} `outputs`, each from a different node")
        config = self.config()
        _check_model(request.model, context.caller, config)
        relayed = RelayedOutputs(
            valid_id(request.request_id, "request_id"),
            request.model,
            request.query,
            outputs,
            request.reference,
            private=not context.caller.fan_out,
        )
        verdicts, duplicate = await self.relay.submit(relayed, config)
        scores = {node: score_response(verdict) for node, verdict in verdicts.items()}
        return pb.SubmitOutputsResponse(scores=scores, duplicate=duplicate)

    def methods(self) -> list[Method]:
        service = pb.DESCRIPTOR.services_by_name["NodeService"].methods_by_name
        return [
            Method(service["Register"], self.register, Role.NODE),
            Method(service["Heartbeat"], self.heartbeat, Role.NODE),
            Method(service["Drain"], self.drain, Role.NODE),
            Method(service["ListNodes"], self.list_nodes, Role.RELAY),
            Method(service["SubmitOutputs"], self.submit, Role.RELAY),
        ]


def _standing(row: NodeRow) -> pb.NodeStanding:
    return pb.NodeStanding(**asdict(row))


def _check_model(model: str, caller: Caller, config: Config) -> None:
    if model not in config.models:
        raise NotFound(f"there is no model {model[:100]!r} in the configuration")
    if caller.models is not None and model not in caller.models:
        raise PermissionDenied(f"the key {caller.name} may not use {model}")


def _listing(request: pb.RegisterRequest, caller: Caller, config: Config) -> members.Listing:
    if not request.models:
        raise InvalidInput("`models` must name what the node serves")
    for field, text in (("url", request.url), ("api_key", request.api_key)):
        if len(text) > _LONGEST_FIELD or not (text.isascii() and text.isprintable()):
            raise InvalidInput(f"`{field}` is up to {_LONGEST_FIELD} printable ASCII characters")
    models = {}
    for served in request.models:
        _check_model(served.model, caller, config)
        fields = {
            "name": request.node,
            "url": request.url,
            "model": served.served_as and valid_name(served.served_as, "served_as"),
            "max_concurrency": served.max_concurrency,
            "protocols": list(request.protocols),
        }
        try:
            node = NodeConfig.model_validate({key: one for key, one in fields.items() if one})
        except ValidationError as error:
            raise InvalidInput(describe(error)) from error
        if not is_allowed(node.url, config.network.allowed_urls):
            raise PermissionDenied(f"{node.url} does not match the operator's network.allowed_urls")
        models[served.model] = node
    return members.Listing(models, request.api_key)
