"""assay.v1.RewardService."""

import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime

from assay.v1 import rewards_pb2 as pb
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.api.methods.names import acting_for, valid_name
from gateway_plugin.config import Config
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput
from gateway_plugin.network.ledger import epochs, members, statements
from gateway_plugin.network.ledger.writer import LedgerWriter
from gateway_plugin.storage.database import Transaction
from gateway_plugin.storage.threaded import ThreadedDatabase


def methods(
    database: ThreadedDatabase, writer: LedgerWriter, config: Callable[[], Config]
) -> list[Method]:
    async def preview(request: pb.PreviewRequest, _: Context) -> pb.PreviewResponse:
        policy = config().network.rewards
        await writer.sync()
        found = await database.read(lambda ledger: epochs.preview(ledger, request.budget, policy))
        return pb.PreviewResponse(settlement=pb.Settlement(**asdict(found)))

    async def settle(request: pb.SettleRequest, _: Context) -> pb.SettleResponse:
        if request.epoch < 1:
            raise InvalidInput("`epoch` is required: Preview tells which one is open")
        policy = config().network.rewards
        await writer.sync()
        found = await database.write(
            lambda ledger: epochs.settle(ledger, request.budget, policy, request.epoch, time.time())
        )
        return pb.SettleResponse(settlement=pb.Settlement(**asdict(found)))

    async def correct(request: pb.CorrectRequest, _: Context) -> pb.CorrectResponse:
        node = valid_name(request.node, "node")
        await database.write(
            lambda ledger: statements.correct(
                ledger, request.epoch, node, request.amount, request.reason, time.time()
            )
        )
        return pb.CorrectResponse()

    async def statement(
        request: pb.GetStatementRequest, context: Context
    ) -> pb.GetStatementResponse:
        node, owner = valid_name(request.node, "node"), acting_for(context.caller)

        def read(ledger: Transaction) -> list[statements.Entry]:
            if owner is not None:
                members.check_owner(ledger, node, owner)
            return statements.statement(ledger, node)

        response = pb.GetStatementResponse()
        for entry in await database.read(read):
            response.entries.add(**asdict(entry) | {"at": datetime.fromtimestamp(entry.at, UTC)})
        return response

    service = pb.DESCRIPTOR.services_by_name["RewardService"].methods_by_name
    return [
        Method(service["Preview"], preview, Role.ADMIN),
        Method(service["Settle"], settle, Role.ADMIN),
        Method(service["Correct"], correct, Role.ADMIN),
        Method(service["GetStatement"], statement, Role.NODE),
    ]
