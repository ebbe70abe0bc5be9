"""Structure first, then each network in order of cost, until one is confident."""

import hmac
import time
from collections.abc import Mapping, Sequence

import numpy as np

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.errors import BadArtifact, DeadlineExceeded, InvalidInput, NotFound
from gateway_plugin.judging.agreement import peer_agreement, reference_similarity
from gateway_plugin.judging.appraisal import HONESTY, Appraiser
from gateway_plugin.judging.calibration import CALIBRATION_FILE, Calibration, TaskFit, credit
from gateway_plugin.judging.case import LONGEST_OUTPUT, Case, bounded
from gateway_plugin.judging.composite import combine
from gateway_plugin.judging.features import alignment, measure
from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.tiers import (
    MOST_WINDOWS,
    NETWORKS,
    STRUCTURE,
    OnnxTier,
    Tier,
    published_tiers,
)
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.judging.views import Query
from gateway_plugin.numeric.arrays import Floats

_NEUTRAL = 0.5
_SUSPECT_BELOW = 0.5
_CAUGHT_KEEPS = 0.25
# Few enough that their parsed queries stay cached, and that a deadline is looked at often.
_ROWS_AT_ONCE = 16


class Cascade:
    """Thread-safe. `networks` holds a reader for each of the artifact's published tiers."""

    def __init__(self, artifact: Artifact, networks: Mapping[str, Tier]) -> None:
        self.version = artifact.version
        self.calibration = Calibration.model_validate(artifact.json(CALIBRATION_FILE))
        self.tiers = tuple(self.calibration.tiers)
        if self.tiers != (STRUCTURE, *published_tiers(artifact)):
            raise BadArtifact(f"{artifact} is calibrated for other tiers than it holds")
        self._networks = {name: networks[name] for name in self.tiers[1:]}
        self._lexicon = Lexicon.load(artifact)
        self._appraiser = Appraiser.load(artifact)
        if unknown := set(self._appraiser.names) - set(measure(Query(""), "", self._lexicon)):
            raise BadArtifact(f"{artifact} reads the feature {min(unknown)!r}: upgrade Assay")

    @classmethod
    def load(cls, artifact: Artifact, threads: int = 1) -> "Cascade":
        networks = {name: OnnxTier(artifact, name, threads) for name in published_tiers(artifact)}
        cascade = cls(artifact, networks)
        cascade.judge([Submission("Is it warm?", "It is now.")], JudgeOptions(cascade.tiers[-1]))
        return cascade

    def judge(
        self,
        submissions: Sequence[Submission],
        options: JudgeOptions,
        deadline: float | None = None,
    ) -> list[Verdict]:
        """A verdict for each submission. `deadline` is on `time.monotonic()`.

        A row skips a tier that would overrun the deadline, and is flagged. Once it has passed,
        or where it leaves no time for the tier that `options` names, this raises.
        """
        self.check_tier(options.tier)
        verdicts = []
        for start in range(0, len(submissions), _ROWS_AT_ONCE):
            if deadline is not None and time.monotonic() > deadline:
                raise DeadlineExceeded("the deadline passed before every answer was scored")
            chunk = submissions[start : start + _ROWS_AT_ONCE]
            now = time.monotonic()
            # The rows still to come are left their part of the time.
            part = len(chunk) / (len(submissions) - start) if options.tier is None else 1.0
            due = None if deadline is None else now + part * (deadline - now)
            verdicts += self._judge([Case.open(each) for each in chunk], options, due)
        return verdicts

    def check_tier(self, tier: str | None) -> None:
        if tier is None or tier in self.tiers:
            return
        held = ", ".join(self.tiers)
        if tier not in NETWORKS:
            raise InvalidInput(f"there is no tier called {tier!r}; this judge has {held}")
        raise NotFound(
            f"the {tier} tier is not published: judge {self.version} has {held}. "
            f"`assay train judge --tier {tier}` trains it"
        )

    def _judge(self, cases: list[Case], options: JudgeOptions, due: float | None) -> list[Verdict]:
        features = [measure(case.query, case.output, self._lexicon) for case in cases]
        appraisals = self._appraiser.appraise([case.query.task for case in cases], features)
        going = list(zip(cases, appraisals, strict=True))
        for tier, network in self._networks.items():
            going = [(case, found) for case, found in going if self._goes_on(case, found, options)]
            going = self._affordable(going, tier, options, due)
            if not going:
                break
            read = network.read([(case.query.text, case.output) for case, _ in going])
            for (case, _), signals in zip(going, read, strict=True):
                case.tier = tier
                case.signals.append(signals)
        return [self._verdict(*pair, options) for pair in zip(cases, appraisals, strict=True)]

    def _fit(self, case: Case, tier: str) -> TaskFit:
        return self.calibration.tiers[tier].tasks[case.query.task]

    def _goes_on(self, case: Case, appraisal: Floats, options: JudgeOptions) -> bool:
        if options.tier is not None:
            return case.tier != options.tier
        if case.fault or "unreadable" in case.flags:
            return False
        fit = self._fit(case, case.tier)
        if "audited" in case.flags or not fit.exits(fit.estimate(appraisal, case.signals)[1]):
            return True
        if _chosen_for_audit(case, options):
            case.flags.append("audited")
        return "audited" in case.flags

    def _affordable(
        self, going: list[tuple[Case, Floats]], tier: str, options: JudgeOptions, due: float | None
    ) -> list[tuple[Case, Floats]]:
        """Costs come from the artifact and not from a clock, so a budget is deterministic too."""
        left_ms = np.inf if due is None else 1000 * (due - time.monotonic())
        kept = []
        for case, appraisal in going:
            cost = self._fit(case, tier).ms_per_window * min(case.windows, MOST_WINDOWS[tier])
            capped = options.budget_ms is not None and options.tier is None
            if capped and case.spent_ms + cost > (options.budget_ms or 0.0):
                case.flags.append("over_budget")
            elif cost <= left_ms:
                case.spent_ms += cost
                left_ms -= cost
                kept.append((case, appraisal))
            elif options.tier is None:
                case.flags.append("out_of_time")
            else:
                raise DeadlineExceeded(f"the deadline leaves no time for the {tier} tier")
        return kept

    def _verdict(self, case: Case, appraisal: Floats, options: JudgeOptions) -> Verdict:
        fit = self._fit(case, case.tier)
        estimate, honesty = fit.estimate(appraisal, case.signals)
        score, kept = float(estimate), float(credit(honesty))
        low, high = map(float, fit.interval(estimate))
        if case.fault:
            score = low = high = kept = 0.0
        elif "unreadable" in case.flags:
            score, low, high, kept = _NEUTRAL, 0.0, 1.0, 1.0
        elif "structured" in case.flags:
            # The judges learnt on prose, so here they have half the say.
            score, low, high, kept = (score + _NEUTRAL) / 2, 0.0, 1.0, (kept + 1) / 2
        if case.caught:
            score, low, kept = _CAUGHT_KEEPS * score, 0.0, _CAUGHT_KEEPS * kept
        if case.caught or (honesty < _SUSPECT_BELOW and case.readable and not case.fault):
            case.flags.append("suspect")
        sound = float(appraisal[HONESTY]) if case.readable else 1.0
        found = {"judge": score, "structure": 0.0 if case.fault else sound}
        found |= self._other_dimensions(case, kept)
        weights = options.weights or self.calibration.weights
        total = 0.0 if case.fault else combine(found, weights)
        # The interval was fitted to the judge alone, so it is stretched to reach the composite.
        return Verdict(
            _points(total),
            _points(min(low, total)),
            _points(max(high, total)),
            case.tier,
            self.version,
            {name: _points(value) for name, value in found.items()},
            tuple(case.flags),
            case.cuts(),
        )

    def _other_dimensions(self, case: Case, kept: float) -> dict[str, float]:
        """Overlap counts only as far as the answer is honest: stuffing would win it otherwise."""
        given, query, output, lexicon = case.submission, case.query, case.output, self._lexicon
        found = {"alignment": alignment(query, output, lexicon)}
        if (agreement := peer_agreement(query, output, given.peers, lexicon)) is not None:
            found["agreement"] = kept * agreement
        if reference := bounded(given.reference, LONGEST_OUTPUT).strip():
            found["reference"] = kept * reference_similarity(query, output, reference, lexicon)
        for name, prior in (("model_prior", given.model_prior), ("cost_prior", given.cost_prior)):
            if prior is not None:
                found[name] = prior / 10
        return found


def _chosen_for_audit(case: Case, options: JudgeOptions) -> bool:
    """A node cannot tell which of its answers these are without the operator's secret."""
    if not options.audit_secret:
        return False
    message = f"{case.query.text}\0{case.output}".encode()
    digest = hmac.digest(options.audit_secret.encode(), message, "sha256")
    return int.from_bytes(digest[:8]) < options.audit_share * 2**64


def _points(share: float) -> float:
    return round(10 * min(max(share, 0.0), 1.0), 4)
