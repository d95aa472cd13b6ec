"""The one training loop: seeded, bounded by time or steps, and resumable."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from ..errors import InputError
from .checkpoints import Run, resume, save

_CHECKPOINT_SECONDS = 60
_WARM_UP = 0.02
_VALIDATIONS = 10
_MOST_SKIPPED = 50  # steps in a row whose gradients are not finite


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. Only a run bounded by steps repeats exactly."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.minutes, self.steps) if limit is not None]
        if not limits or min(limits) <= 0:
            raise InputError("training needs a positive number of minutes or of steps")

    def part(self, share: float) -> "Budget":
        """This share of the budget."""
        return Budget(
            None if self.minutes is None else self.minutes * share,
            None if self.steps is None else max(round(self.steps * share), 1),
        )

    def spent(self, seconds: float, steps: int) -> float:
        """The share that is used up, from 0 to 1."""
        return min(max(seconds / 60 / (self.minutes or np.inf), steps / (self.steps or np.inf)), 1)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # the processor may have instructions that oneDNN is told not to use
        native = (
            torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def check_muon() -> None:
    """Refuse a torch that lacks the parsers' optimiser."""
    if not hasattr(torch.optim, "Muon"):
        raise InputError(f"training a parser needs torch 2.9 or later, not {torch.__version__}")


def is_leader() -> bool:
    """Whether this process writes files: the only one, or rank 0 under `torchrun`."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def fit(
    model: nn.Module,
    loss: Callable[[Any], Tensor],
    budget: Budget,
    checkpoint: Path,
    *,
    seed: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    muon: bool = False,
    draw: Callable[[np.random.Generator], Any] | None = None,
    workers: int = 0,
    validate: Callable[[], float] | None = None,
) -> None:
    """Train `model` until the budget is spent, going on from `checkpoint` if that exists.

    Args:
        loss: Of a batch. With no `draw`, it is given a generator and draws one itself.
        learning_rate: The peak. It rises briefly and then falls in a line to zero.
        muon: Use Muon for the hidden weight matrices. Everything else uses AdamW.
        draw: Makes a batch from a generator, in so many `workers` processes or else in this one.
        validate: Scores the model at each tenth of the budget. It ends with the weights that
            scored highest, or in a near tie with the later ones.
    """
    optimisers = _optimisers(model, learning_rate, weight_decay, muon)
    run = resume(checkpoint, model, optimisers) if checkpoint.exists() else Run()
    started, saved, losses = time.monotonic() - run.seconds, run.seconds, []
    spent, skipped = budget.spent(run.seconds, run.step), 0
    loss_of: nn.Module = _Loss(model.train(), loss)
    if distributed.is_initialized():
        loss_of = DistributedDataParallel(loss_of, find_unused_parameters=True)
    batches = _batches(_Draws(draw, seed), run.step, workers if draw and spent < 1 else 0)
    with Progress(console=Console(stderr=True, quiet=not is_leader())) as bar:
        task = bar.add_task(checkpoint.name.split(".")[0], total=1)
        while spent < 1:
            torch_seed, batch = next(batches)
            torch.manual_seed(torch_seed)
            value = loss_of(batch)
            model.zero_grad()
            value.backward()
            rate = learning_rate * min((spent + 1e-3) / _WARM_UP, 1 - spent)
            if nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True).isfinite():
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = rate
                    optimiser.step()
                skipped = 0
            elif (skipped := skipped + 1) >= _MOST_SKIPPED:
                raise InputError(f"training has diverged at step {run.step}: lower `learning_rate`")
            losses.append(value.item())
            run.step, run.seconds = run.step + 1, time.monotonic() - started
            before, spent = spent, _agreed(budget.spent(run.seconds, run.step))
            bar.update(task, completed=spent)
            if validate and int(spent * _VALIDATIONS) > int(before * _VALIDATIONS):
                model.eval()
                run.keep_if_best(score := validate(), model.train())
                bar.console.print(f"{spent:4.0%}  step {run.step}  validation {score:.1f}")
            if is_leader() and (spent >= 1 or run.seconds - saved > _CHECKPOINT_SECONDS):
                save(checkpoint, model, optimisers, run)
                bar.console.print(f"{spent:4.0%}  step {run.step}  loss {np.mean(losses):.4f}")
                saved, losses = run.seconds, []
    if run.best:
        model.load_state_dict(run.best)
    model.eval()


class _Loss(nn.Module):
    """A model whose output is its loss, as `DistributedDataParallel` needs."""

    def __init__(self, model: nn.Module, loss: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.model, self._loss = model, loss

    def forward(self, batch: Any) -> Tensor:
        return self._loss(batch)


class _Draws(Dataset):
    """Each step's seed for torch, and its batch.

    A step has its own generator, so a resumed run draws what an unbroken one would.
    """

    def __init__(self, draw: Callable[[np.random.Generator], Any] | None, seed: int) -> None:
        self._draw, self._seed = draw, seed
        self._rank = distributed.get_rank() if distributed.is_initialized() else 0

    def __getitem__(self, step: int) -> tuple[int, Any]:
        rng = np.random.default_rng([self._seed, step, self._rank])
        return int(rng.integers(2**63)), self._draw(rng) if self._draw else rng


def _batches(draws: _Draws, first: int, workers: int) -> Iterator[tuple[int, Any]]:
    if not workers:
        return map(draws.__getitem__, itertools.count(first))
    # A forked process would lack the kernels' threads.
    steps = itertools.count(first)
    return iter(
        DataLoader(draws, None, None, steps, None, workers, multiprocessing_context="spawn")
    )


def _agreed(spent: float) -> float:
    """Under `torchrun`, all take the leader's progress, so that they stop together."""
    if not distributed.is_initialized():
        return spent
    distributed.broadcast(shared := torch.tensor(spent, dtype=torch.double), 0)
    return shared.item()


def _optimisers(
    model: nn.Module, rate: float, decay: float, muon: bool
) -> list[torch.optim.Optimizer]:
    if muon:
        check_muon()
    matrices = [p for p in model.parameters() if muon and p.dim() == 2 and min(p.shape) >= 32]
    rest = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
    adam = torch.optim.AdamW(rest, rate, weight_decay=decay, fused=True)
    if not matrices:
        return [adam]
    return [
        adam,
        torch.optim.Muon(matrices, rate, decay, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
    ]
