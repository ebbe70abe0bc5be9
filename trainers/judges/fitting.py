"""One stage of training: early stopping, and checkpoints from which a stopped run resumes."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import orjson
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors import safe_open
from safetensors.torch import save

from gateway_plugin.fileio.atomic import write_atomically
from trainers.judges.backbones import Recipe
from trainers.judges.examples import Example, collate, plan_batches
from trainers.judges.losses import loss
from trainers.reports.progress import note, progress

_WARM_UP = 0.05
_HEAD_RATE = 1e-3
_PATIENCE = 3
_STEPS_BETWEEN_CHECKS = 300


@dataclass(frozen=True)
class StageProgress:
    """How far a stage has come. `stale` counts the checks since the best validation loss."""

    step: int = 0
    best_loss: float = 1e9
    stale: int = 0
    finished: bool = False


def new_accelerator() -> Accelerator:
    # Some backbones carry layers, such as a pooler, that no loss reaches.
    return Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])


class Stage:
    """Trains a network on one set of examples, resuming from `checkpoint` if that exists."""

    def __init__(
        self, name: str, network: torch.nn.Module, recipe: Recipe, checkpoint: Path
    ) -> None:
        self._name, self._network, self._recipe = name, network, recipe
        self._checkpoint = checkpoint
        self._accelerator = new_accelerator()
        network.to(self._accelerator.device)
        self._weights = {key: p for key, p in network.named_parameters() if p.requires_grad}
        self._rates = [
            recipe.learning_rate if key.startswith("backbone.") else _HEAD_RATE
            for key in self._weights
        ]
        self._optimizer = torch.optim.AdamW(
            [{"params": [weight]} for weight in self._weights.values()], fused=True
        )
        self._first = self._snapshot()
        self._best = dict(self._first)
        self._progress = self._resume() if checkpoint.exists() else StageProgress()

    @property
    def finished(self) -> bool:
        return self._progress.finished

    def fit(self, training: Sequence[Example], validation: Sequence[Example]) -> None:
        """Train to the end of the epochs, or until the validation loss stops falling."""
        accelerator, recipe = self._accelerator, self._recipe
        network, optimizer = accelerator.prepare(self._network, self._optimizer)
        batches = [
            batch
            for epoch in range(recipe.epochs)
            for batch in plan_batches(training, recipe.batch_size, recipe.seed + epoch)
        ]
        ranks = accelerator.num_processes
        steps = math.ceil(len(batches) / ranks)
        between = max(math.ceil(steps / 8), min(_STEPS_BETWEEN_CHECKS, steps // recipe.epochs))
        with progress(self._name, steps - self._progress.step) as advance:
            for step in range(self._progress.step, steps):
                schedule = min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
                for group, rate in zip(optimizer.param_groups, self._rates, strict=True):
                    group["lr"] = schedule * rate
                mine = batches[(step * ranks + accelerator.process_index) % len(batches)]
                batch = collate(mine, accelerator.device)
                # Seeded by step, so that a resumed run repeats the one that was stopped.
                torch.manual_seed(recipe.seed + step)
                network.train()
                accelerator.backward(loss(network(batch.ids, batch.marks, batch.mask), batch))
                accelerator.clip_grad_norm_(self._weights.values(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
                advance(1)
                if (step + 1) % between == 0 or step + 1 == steps:
                    self._check(validation, step + 1, last=step + 1 == steps)
                    if self.finished:
                        break
        accelerator.unwrap_model(network, keep_fp32_wrapper=False)

    def keep_best(self, retain: float) -> None:
        """Leave the network with its best weights, moved `retain` of the way back to its first."""
        mixed = {key: best.lerp(self._first[key], retain) for key, best in self._best.items()}
        self._network.load_state_dict(mixed, strict=False)
        self._network.cpu().eval()

    def _check(self, validation: Sequence[Example], step: int, last: bool) -> None:
        self._network.eval()
        total = 0.0
        with torch.no_grad():
            for examples in plan_batches(validation, self._recipe.batch_size, seed=0):
                batch = collate(examples, self._accelerator.device)
                outputs = self._network(batch.ids, batch.marks, batch.mask)
                total += float(loss(outputs, batch)) * len(examples)
        # Averaged over the processes, so that all of them stop at the same step.
        mean = torch.tensor(total / len(validation), device=self._accelerator.device)
        found = float(self._accelerator.reduce(mean, "mean"))
        note(f"{self._name}: validation loss {found:.4f} at step {step}")
        state = replace(self._progress, step=step, stale=self._progress.stale + 1)
        if found < state.best_loss:
            self._best, state = self._snapshot(), StageProgress(step, found)
        self._progress = replace(state, finished=last or state.stale >= _PATIENCE)
        if self._accelerator.is_main_process:
            self._save()

    def _snapshot(self) -> dict[str, torch.Tensor]:
        return {key: weight.detach().cpu().clone() for key, weight in self._weights.items()}

    def _save(self) -> None:
        tensors = {f"best/{key}": weight for key, weight in self._best.items()}
        for key, weight in self._weights.items() if not self.finished else ():
            slots = {"now": weight.detach(), **self._optimizer.state[weight]}
            tensors |= {f"{slot}/{key}": value.cpu() for slot, value in slots.items()}
        metadata = {"standing": orjson.dumps(asdict(self._progress)).decode()}
        write_atomically(self._checkpoint, save(tensors, metadata))

    def _resume(self) -> StageProgress:
        with safe_open(self._checkpoint, "pt") as saved:
            state = StageProgress(**orjson.loads(saved.metadata()["standing"]))
            for name in saved.keys():  # noqa: SIM118 (it is not a mapping)
                slot, _, key = name.partition("/")
                weight, value = self._weights[key], saved.get_tensor(name).clone()
                if slot == "best":
                    self._best[key] = value
                elif slot == "now":
                    weight.data.copy_(value)
                else:
                    self._optimizer.state[weight][slot] = value.to(weight.device)
        note(f"{self._name}: resuming after step {state.step}")
        return state
