"""assay.v1.ConsensusService."""

import time
from collections.abc import Callable
from dataclasses import asdict

from assay.v1 import consensus_pb2 as pb
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.api.methods.names import valid_id
from gateway_plugin.config import Config
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, Unauthenticated
from gateway_plugin.network.ledger import rounds
from gateway_plugin.storage.threaded import ThreadedDatabase

_MOST_ASSIGNMENTS = 16


def methods(database: ThreadedDatabase, config: Callable[[], Config]) -> list[Method]:
    def evaluator(context: Context) -> str:
        if not config().keys:
            raise Unauthenticated(
                "an evaluator is known by its key, and this gateway has no `keys`"
            )
        return context.caller.name

    async def list_assignments(
        _: pb.ListAssignmentsRequest, context: Context
    ) -> pb.ListAssignmentsResponse:
        name = evaluator(context)
        found = await database.write(
            lambda ledger: rounds.assignments(ledger, name, _MOST_ASSIGNMENTS, time.time())
        )
        return pb.ListAssignmentsResponse(
            assignments=[pb.Assignment(**asdict(one)) for one in found]
        )

    async def vote(request: pb.VoteRequest, context: Context) -> pb.VoteResponse:
        name, round_id = evaluator(context), valid_id(request.round_id, "round_id")
        if not request.HasField("score"):
            raise InvalidInput("`score` is required")
        await database.write(
            lambda ledger: rounds.vote(ledger, round_id, name, request.score, time.time())
        )
        return pb.VoteResponse()

    async def get_round(request: pb.GetRoundRequest, _: Context) -> pb.GetRoundResponse:
        round_id = valid_id(request.round_id, "round_id")
        found = await database.read(lambda ledger: rounds.result(ledger, round_id))
        return pb.GetRoundResponse(**asdict(found))

    service = pb.DESCRIPTOR.services_by_name["ConsensusService"].methods_by_name
    return [
        Method(service["ListAssignments"], list_assignments, Role.EVALUATOR),
        Method(service["Vote"], vote, Role.EVALUATOR),
        Method(service["GetRound"], get_round, Role.EVALUATOR),
    ]
