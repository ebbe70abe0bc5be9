"""Recovery, CPU time and memory on a planted two-dimensional matrix, beside py-irt.

python -m benchmarks.mirt_speed [--items N] [--peer PYTHON --epochs N...]

PYTHON belongs to an environment with py-irt. Both sides fit the same nine tenths of the cells, and
only their fitting is timed. The whole command is measured too, from a CSV file to an artifact.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.parameters import sigmoid
from trainers.mirt.validation import Predictions

MODELS = 100


def planted(items: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Scores, their true chances, and abilities. Each item leans on one of the two."""
    abilities = rng.standard_normal((MODELS, 2))
    slopes = rng.normal(0, 0.2, (items, 2))
    slopes[np.arange(items), rng.integers(2, size=items)] = rng.lognormal(0, 0.35, items)
    probabilities = sigmoid(slopes @ abilities.T + rng.standard_normal((items, 1)))
    return (rng.random(probabilities.shape) < probabilities).astype(float), probabilities, abilities


def log_loss(scores: Floats, probabilities: Floats, held: Bools) -> float:
    return Predictions(scores[held], probabilities[held]).quality.log_loss


def measure_command(scores: Floats, folder: Path) -> None:
    header = ",".join(f"item_{number}" for number in range(len(scores)))
    np.savetxt(folder / "scores.csv", scores.T, "%d", ",", header=header, comments="")
    command = ["train", "mirt", folder / "scores.csv", "--dimensions", "2", "--json"]
    assay = [sys.executable, "-m", "gateway_plugin"]
    subprocess.run([*assay, *command, "--artifacts", folder], check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    print(f"assay train mirt: {seconds:.1f} s, {megabytes:.0f} MiB at the peak")


def run_peer(python: str, training: Floats, epochs: int, folder: Path) -> tuple[float, Floats]:
    """CPU seconds, and the chances from its best epoch and from its last."""
    source, out = folder / "training.npy", folder / "peer.npz"
    np.save(source, training)
    script = Path(__file__).with_name("mirt_py_irt.py")
    subprocess.run([python, script, source, str(epochs), out], check=True, stdout=sys.stderr)
    with np.load(out) as found:
        return float(found["seconds"]), sigmoid(found["logits"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=34_301)
    parser.add_argument("--peer")
    parser.add_argument("--epochs", type=int, nargs="+", default=[5000])
    options = parser.parse_args()

    rng = np.random.default_rng(8)
    scores, truth, abilities = planted(options.items, rng)
    held = rng.random(scores.shape) < 0.1
    training = np.where(held, np.nan, scores)
    start = time.process_time()
    fit = fit_mirt(training, 2)
    ours = time.process_time() - start
    recovery = np.abs(np.corrcoef(abilities.T, fit.abilities.mean.T)[:2, 2:]).max(axis=1)
    print(f"{MODELS} x {options.items}; true parameters: {log_loss(scores, truth, held):.4f}")
    print(f"assay: {ours:.2f} s, log-loss {log_loss(scores, fit.probabilities(), held):.4f}")
    print(f"r with the planted abilities, with no alignment: {recovery.round(4)}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        measure_command(scores, Path(folder))
        for epochs in options.epochs if options.peer else ():
            seconds, probabilities = run_peer(options.peer, training, epochs, Path(folder))
            loss = min(log_loss(scores, one, held) for one in probabilities)
            ratio = f"{seconds / ours:.0f} times ours"
            print(f"py-irt, {epochs} epochs: {seconds:.1f} s ({ratio}), {loss:.4f}", flush=True)


if __name__ == "__main__":
    main()
