"""A blocking client for the gateway's gRPC API."""

from collections.abc import Iterable, Sequence
from types import TracebackType
from typing import Literal, Self, TypeVar

import grpc

from assay.v1 import (
    admin_pb2,
    admin_pb2_grpc,
    judge_pb2,
    judge_pb2_grpc,
    profile_pb2,
    profile_pb2_grpc,
    router_pb2,
    router_pb2_grpc,
)

Request = TypeVar("Request")
Response = TypeVar("Response")


class GatewayError(Exception):
    """A call failed. `code` is its gRPC status, and the message is the gateway's."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class Client:
    """Safe to share between threads. `timeout` is each call's deadline, in seconds.

    For TLS, pass `credentials=grpc.ssl_channel_credentials(...)`.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        api_key: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        timeout: float | None = 30.0,
    ) -> None:
        self._channel = (
            grpc.secure_channel(address, credentials)
            if credentials
            else grpc.insecure_channel(address)
        )
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        self._timeout = timeout
        self._router = router_pb2_grpc.RouterServiceStub(self._channel)
        self._judge = judge_pb2_grpc.JudgeServiceStub(self._channel)
        self._profiles = profile_pb2_grpc.ProfileServiceStub(self._channel)
        self._admin = admin_pb2_grpc.AdminServiceStub(self._channel)

    def route(
        self,
        prompt: str,
        *,
        quality: float | Literal["max"] | None = None,
        earlier_turns: Sequence[str] = (),
        probe: Iterable[tuple[str, str]] = (),
        needs: router_pb2.Needs | None = None,
    ) -> router_pb2.RouteResponse:
        """Choose a model. `probe` holds (winner, loser) pairs already seen on this prompt."""
        request = router_pb2.RouteRequest(
            prompt=prompt,
            earlier_turns=earlier_turns,
            probe=[router_pb2.Comparison(winner=winner, loser=loser) for winner, loser in probe],
            needs=needs,
        )
        if quality == "max":
            request.max_quality = True
        elif quality is not None:
            request.quality = quality
        return self._call(self._router.Route, request)

    def score(
        self,
        query: str,
        output: str,
        *,
        reference: str = "",
        peers: Sequence[str] = (),
        tier: str = "",
        budget_ms: float | None = None,
    ) -> judge_pb2.ScoreResponse:
        """Score an answer from 0 to 10. `peers` are other nodes' outputs for the same query."""
        request = judge_pb2.ScoreRequest(
            query=query,
            output=output,
            reference=reference,
            peers=peers,
            tier=tier,
            budget_ms=budget_ms,
        )
        return self._call(self._judge.Score, request)

    def score_batch(
        self, requests: Iterable[judge_pb2.ScoreRequest]
    ) -> list[judge_pb2.ScoreResponse]:
        request = judge_pb2.ScoreBatchRequest(requests=requests)
        return list(self._call(self._judge.ScoreBatch, request).responses)

    def feedback(self, answer: judge_pb2.ScoreRequest, score: float) -> dict[str, float]:
        """Give a trusted score, and get the composite's new weights."""
        request = judge_pb2.FeedbackRequest(answer=answer, score=score)
        return dict(self._call(self._judge.Feedback, request).weights)

    def profile(self, *models: str, prompt: str = "") -> profile_pb2.ProfileResponse:
        """Each model's abilities and known gaps, and which of those `prompt` touches."""
        request = profile_pb2.ProfileRequest(models=models, prompt=prompt)
        return self._call(self._profiles.Profile, request)

    def rate(self, request_id: str, score: float) -> None:
        """Score, from 0 to 10, the answer to a request of this key's, for the router to learn."""
        request = judge_pb2.FeedbackRequest(request_id=request_id, score=score)
        self._call(self._judge.Feedback, request)

    def versions(self, kind: str = "") -> list[admin_pb2.ArtifactVersion]:
        request = admin_pb2.ListVersionsRequest(kind=kind)
        return list(self._call(self._admin.ListVersions, request).versions)

    def pin(self, kind: str, version: str | None) -> str:
        """Pin a version, or with None follow the newest. Returns the version that serves."""
        request = admin_pb2.PinVersionRequest(kind=kind, version=version or "")
        return self._call(self._admin.PinVersion, request).serving

    def roll_back(self, kind: str) -> str:
        """Withhold the serving version. Returns the earlier one that serves in its place."""
        return self._call(self._admin.RollBack, admin_pb2.RollBackRequest(kind=kind)).serving

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _: type[BaseException] | None, __: BaseException | None, ___: TracebackType | None
    ) -> None:
        self.close()

    def _call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request
    ) -> Response:
        try:
            return method(request, timeout=self._timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            raise GatewayError(error.code(), error.details() or "") from error
