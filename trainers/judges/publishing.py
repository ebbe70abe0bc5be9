"""Puts a newly trained tier beside the serving version's others, calibrates them, and publishes."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gateway_plugin.artifacts.artifact import JUDGE, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.judging.appraisal import Appraiser
from gateway_plugin.judging.calibration import CALIBRATION_FILE, Calibration, TierFit
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.tiers import NETWORKS, STRUCTURE, OnnxTier, published_tiers
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from gateway_plugin.judging.views import TASKS
from gateway_plugin.numeric.arrays import Floats
from trainers.judges.appraiser import fit_appraiser
from trainers.judges.calibrating import Readings, fit_tier
from trainers.judges.exits import fit_exits
from trainers.judges.export import export_tier
from trainers.judges.lexicon import build_lexicon
from trainers.judges.networks import TextCNN
from trainers.judges.rows import Part, Row, cap, fingerprint, of_part
from trainers.judges.samples import make_sample
from trainers.judges.statistics import pearson
from trainers.judges.training import Trained
from trainers.reports.progress import progress

_FEATURE_ROWS, _CALIBRATION_ROWS, _METRIC_ROWS = 4000, 600, 300


@dataclass(frozen=True)
class _Draft(Artifact):
    """A folder that is still being filled, read as an artifact is."""

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()


@dataclass(frozen=True)
class Settings:
    max_loss: float = 0.02
    int8: bool = True
    seed: int = 0


def publish_tier(
    trained: Trained,
    rows: Sequence[Row],
    serving: Artifact | None,
    store: Store,
    settings: Settings,
) -> Artifact:
    """Only a TextCNN, which brings the feature models with it, can do without `serving`."""
    validation = cap(of_part(rows, Part.VALIDATION), _CALIBRATION_ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        draft = _Draft(JUDGE, "draft", folder)
        before = _carry_over(serving, trained.tier, folder) if serving else {}
        precision = export_tier(trained, validation, folder / trained.tier, settings.int8)
        origins = {name: (fit.backbone, fit.precision) for name, fit in before.items()}
        origins[trained.tier] = trained.backbone, precision
        if isinstance(trained.network, TextCNN):
            table = trained.network.words.weight.detach().numpy()
            _fit_features(trained, table, rows, folder, settings.seed)
        readings = _read(validation, draft, settings.seed)
        calibration = _calibrate(readings, published_tiers(draft), before, origins, settings)
        (folder / CALIBRATION_FILE).write_text(calibration.model_dump_json(indent=1), "utf-8")
        provenance = Provenance(
            data_fingerprint=fingerprint(rows),
            seed=settings.seed,
            metrics={"pearson": _tested(Cascade.load(draft), rows), "max_loss": settings.max_loss},
        )

        def write(target: Path) -> None:
            shutil.copytree(folder, target, dirs_exist_ok=True)
            target.chmod(target.parent.stat().st_mode)

        return store.publish(JUDGE, write, provenance, check=Cascade.load)


def _carry_over(serving: Artifact, replaced: str, folder: Path) -> dict[str, TierFit]:
    for name in serving.manifest.checksums:
        if not name.startswith(f"{replaced}/") and not name.endswith(".md"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(serving.file(name), folder / name)
    return Calibration.model_validate(serving.json(CALIBRATION_FILE)).tiers


def _fit_features(
    trained: Trained, table: Floats, rows: Sequence[Row], folder: Path, seed: int
) -> None:
    """On training rows alone: every later tier is calibrated against these models."""
    training = of_part(rows, Part.TRAIN)
    lexicon = build_lexicon(trained.encoder.tokenizer, table, training)
    lexicon.save(folder)
    sample = make_sample(cap(training, _FEATURE_ROWS), lexicon, Part.TRAIN, 1.0, seed)
    fit_appraiser(sample, seed).save(folder)


def _read(validation: Sequence[Row], draft: Artifact, seed: int) -> Readings:
    sample = make_sample(validation, Lexicon.load(draft), Part.VALIDATION, 0.5, seed)
    appraisals = Appraiser.load(draft).appraise(sample.tasks, sample.features)
    signals, milliseconds = [], []
    for name in published_tiers(draft):
        tier, read, spent = OnnxTier(draft, name), [], []
        with progress(f"calibrating {name}", len(sample.cases)) as advance:
            for case in sample.cases:
                start = time.thread_time()
                read.append(tier.read([(case.query.text, case.output)])[0])
                spent.append(1000 * (time.thread_time() - start))
                advance(1)
        signals.append(np.array(read))
        milliseconds.append(np.array(spent))
    return Readings(sample, appraisals, signals, milliseconds)


def _calibrate(
    readings: Readings,
    networks: Sequence[str],
    before: dict[str, TierFit],
    origins: dict[str, tuple[str, str]],
    settings: Settings,
) -> Calibration:
    names = [STRUCTURE, *networks]
    fits = [
        fit_tier(
            readings, depth, before[name].tasks if _same_inputs(before, names, depth) else None
        )
        for depth, name in enumerate(names)
    ]
    by_task = {
        task: fit_exits(readings, [fit[task] for fit in fits], task, settings.max_loss)
        for task in TASKS
    }
    tiers = {}
    for depth, name in enumerate(names):
        backbone, precision = origins[name] if name in NETWORKS else ("", "")
        tasks = {task: found[depth] for task, found in by_task.items()}
        tiers[name] = TierFit(backbone=backbone, precision=precision, tasks=tasks)
    return Calibration(tiers=tiers)


def _same_inputs(before: dict[str, TierFit], names: list[str], depth: int) -> bool:
    return list(before)[: depth + 1] == names[: depth + 1]


def _tested(cascade: Cascade, rows: Sequence[Row]) -> dict[str, float]:
    tested, found = cap(of_part(rows, Part.TEST), _METRIC_ROWS), {}
    for source in dict.fromkeys(row.source for row in tested):
        own = [row for row in tested if row.source == source]
        verdicts = cascade.judge([Submission(row.query, row.output) for row in own], JudgeOptions())
        scores = np.array([verdict.score for verdict in verdicts])
        found[source] = round(pearson(scores, np.array([row.score for row in own])), 3)
    return found
