"""The peer's side of `benchmarks.mirt_speed`, which runs it in an environment that has py-irt.

python mirt_py_irt.py SCORES.npy EPOCHS OUT.npz
"""

import sys
import time

import numpy as np
from ordered_set import OrderedSet
from py_irt.config import IrtConfig
from py_irt.dataset import Dataset
from py_irt.training import IrtModelTrainer


def dataset(scores: np.ndarray) -> Dataset:
    item_ids, model_ids = (list(map(str, range(size))) for size in scores.shape)
    items, models = np.nonzero(~np.isnan(scores))
    return Dataset(
        item_ids=OrderedSet(item_ids),
        subject_ids=OrderedSet(model_ids),
        item_id_to_ix={name: int(name) for name in item_ids},
        ix_to_item_id=dict(enumerate(item_ids)),
        subject_id_to_ix={name: int(name) for name in model_ids},
        ix_to_subject_id=dict(enumerate(model_ids)),
        observation_subjects=models.tolist(),
        observation_items=items.tolist(),
        observations=scores[items, models].tolist(),
        training_example=[True] * len(items),
    )


def logits(exported: dict) -> np.ndarray:
    ability, slope, difficulty = (np.array(exported[name]) for name in ("ability", "disc", "diff"))
    return slope @ ability.T - np.sum(slope * difficulty, axis=1, keepdims=True)


def main(source: str, epochs: str, out: str) -> None:
    config = IrtConfig(model_type="multidim_2pl", dims=2, epochs=int(epochs), seed=0)
    trainer = IrtModelTrainer(
        config=config, data_path=None, dataset=dataset(np.load(source)), verbose=False
    )
    start = time.process_time()
    trainer.train(device="cpu")
    seconds = time.process_time() - start
    np.savez(
        out, seconds=seconds, logits=[logits(trainer.best_params), logits(trainer.last_params)]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
