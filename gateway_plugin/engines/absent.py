"""The judging engine of a gateway that only routes."""

from collections.abc import Sequence

from gateway_plugin.errors import Unavailable
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict


class NoJudging:
    async def judge(
        self, submissions: Sequence[Submission], options: JudgeOptions, deadline: float | None
    ) -> list[Verdict]:
        raise Unavailable("this gateway does not score: its `engines.judging` is `none`")
