"""`assay evaluator`."""

import logging
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import grpc
import typer

from assay.v1 import consensus_pb2 as pb
from assay.v1.consensus_pb2_grpc import ConsensusServiceStub
from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption
from gateway_plugin.config.models import read_secret
from gateway_plugin.errors import InvalidInput, PermissionDenied
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.verdict import JudgeOptions, Submission

_POLL_SECONDS = 1.0
_TIMEOUT_SECONDS = 30.0
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 5000),
]
_REFUSALS = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
)
_TOO_LATE = (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.NOT_FOUND)

log = logging.getLogger(__name__)


def evaluator(
    gateway: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The gateway's gRPC address.")
    ] = "127.0.0.1:50051",
    key_env: Annotated[
        str, typer.Option(metavar="NAME", help="The variable that holds the evaluator's key.")
    ] = "ASSAY_API_KEY",
    artifacts: ArtifactsOption = None,
    tier: Annotated[str | None, typer.Option(help="Run this one tier, not the cascade.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Connect over TLS.")] = False,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Connect over TLS, trusting this PEM file.")
    ] = None,
) -> None:
    """Score the answers that a gateway assigns, and vote, until stopped.

    It waits out a gateway that is away, and follows new versions of the judge.
    """
    key = read_secret(key_env, "the evaluator's API key")
    if not key.isascii():
        raise InvalidInput(f"the key in {key_env} must be ASCII")
    judges = Slot(Store(artifacts), JUDGE, Cascade.load)
    judges.refresh()
    judges.model.check_tier(tier)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if tls or ca:
        credentials = grpc.ssl_channel_credentials(ca.read_bytes() if ca else None)
        channel = grpc.secure_channel(gateway, credentials, _CHANNEL_OPTIONS)
    else:
        channel = grpc.insecure_channel(gateway, _CHANNEL_OPTIONS)
    print(f"voting at {gateway}, with judge {judges.model.version}", file=sys.stderr)
    with channel:
        _Voter(ConsensusServiceStub(channel), key, judges, tier).run(stop)


class _Voter:
    def __init__(
        self, stub: ConsensusServiceStub, key: str, judges: Slot[Cascade], tier: str | None
    ) -> None:
        self._stub = stub
        self._metadata = (("authorization", f"Bearer {key}"),)
        self._judges = judges
        self._options = JudgeOptions(tier=tier)

    def run(self, stop: threading.Event) -> None:
        failing = False
        while not stop.is_set():
            try:
                busy, failing = self._serve_assignments(), False
            except grpc.RpcError as error:
                if error.code() in _REFUSALS:
                    raise PermissionDenied(f"the gateway refuses: {error.details()}") from error
                if not failing:
                    log.warning("waiting for the gateway: %s", error.details())
                busy, failing = False, True
            if not busy:
                self._judges.refresh()
                stop.wait(_POLL_SECONDS)

    def _serve_assignments(self) -> bool:
        """Whether there were any."""
        listed = self._stub.ListAssignments(
            pb.ListAssignmentsRequest(), timeout=_TIMEOUT_SECONDS, metadata=self._metadata
        )
        for one in listed.assignments:
            [verdict] = self._judges.model.judge([Submission(one.query, one.output)], self._options)
            ballot = pb.VoteRequest(round_id=one.round_id, score=verdict.score)
            try:
                self._stub.Vote(ballot, timeout=_TIMEOUT_SECONDS, metadata=self._metadata)
            except grpc.RpcError as error:
                if error.code() not in _TOO_LATE:
                    raise
                log.warning("a vote did not count: %s", error.details())
        return bool(listed.assignments)
