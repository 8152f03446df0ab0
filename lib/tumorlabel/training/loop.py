"""The one training loop: mixed precision, averaged weights, DDP, TensorBoard, and resuming after a kill."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.tensorboard import SummaryWriter

from tumorlabel.durable import replacing
from tumorlabel.training.lesson import Lesson

History = list[dict[str, float]]
"""For each finished epoch: its mean `loss`, its `seconds`, and what validation gave."""


def warm_cosine(step: int, steps: int, history: History) -> float:
    return min(1, (step + 1) / min(100, 0.1 * steps + 1)) * (0.5 + 0.5 * math.cos(math.pi * step / steps))


@dataclass(kw_only=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    encoder_rate: float = 1
    """The encoder's share of `learning_rate`: a pretrained one may need less."""
    optimizer: Callable[[list[dict[str, Any]]], torch.optim.Optimizer] = field(
        default_factory=lambda: partial(torch.optim.AdamW, weight_decay=0.05, fused=True)
    )
    decay: Callable[[int, int, History], float] = field(default_factory=lambda: warm_cosine)
    """Gives the share of `learning_rate` from the step, the number of steps and the history."""
    averaging: float = 0.1
    """The result is a moving average of the weights over about this share of the steps."""
    frozen_norm: float = 0
    """In this last share of the steps, batch norm uses its running statistics, as it does in use."""
    seed: int = 0


def best_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def fit(
    network: nn.Module,
    lesson: Lesson,
    schedule: Schedule,
    folder: Path,
    validate: Callable[[nn.Module], dict[str, float]] = lambda network: {},
    report: Callable[[History], None] = lambda history: None,
) -> History:
    """Train the network in place, going on from the checkpoint in `folder` if there is one."""
    device, steps = best_device(), schedule.epochs * schedule.steps_per_epoch
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    memory = 1 - 1 / max(1, schedule.averaging * steps)
    average = AveragedModel(network, multi_avg_fn=partial(_blend, memory), use_buffers=True).eval()
    optimizer = schedule.optimizer(_groups(network, schedule))
    parts: dict[str, Any] = {"network": network, "average": average, "optimizer": optimizer}
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint, history = folder / "checkpoint.pt", History()
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        history = saved["history"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    forward = partial(
        _forward, nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network
    )
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]

    for epoch in range(len(history), schedule.epochs):
        began, rng, losses = time.perf_counter(), np.random.default_rng([schedule.seed, rank, epoch]), []
        for step in range(epoch * schedule.steps_per_epoch, (epoch + 1) * schedule.steps_per_epoch):
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * group.get("share", 1) * schedule.decay(step, steps, history)
            if step >= (1 - schedule.frozen_norm) * steps:
                for norm in norms:
                    norm.eval()
            loss = lesson.loss(forward, rng, schedule.batch_size)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            optimizer.step()
            average.update_parameters(network)
            losses.append(loss.detach())
        history.append({"loss": torch.stack(losses).mean().item(), "seconds": time.perf_counter() - began})
        if rank == 0:
            history[-1] |= validate(average.module)
            with replacing(checkpoint) as draft:
                torch.save({"history": history, **{name: part.state_dict() for name, part in parts.items()}}, draft)
            with SummaryWriter(folder / "tensorboard") as log:
                for name, value in history[-1].items():
                    log.add_scalar(name, value, len(history))
            report(history)
    network.load_state_dict(average.module.state_dict())
    network.eval()
    return history


def _groups(network: nn.Module, schedule: Schedule) -> list[dict[str, Any]]:
    shares: dict[float, list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        shares.setdefault(schedule.encoder_rate if name.startswith("encoder.") else 1, []).append(parameter)
    return [{"params": group, "share": share} for share, group in shares.items()]


def _blend(memory: float, average: Any, latest: Any, count: torch.Tensor | int) -> None:
    """Early on the memory is shorter, or the average would be little but the starting weights."""
    get_ema_multi_avg_fn(min(memory, int(count) / (int(count) + 9)))(average, latest, count)


def _forward(network: nn.Module, *arguments: np.ndarray | Sequence[Any]) -> Any:
    device = next(network.parameters()).device
    tensors = [torch.from_numpy(x).to(device) if isinstance(x, np.ndarray) else x for x in arguments]
    # Without hardware for bfloat16 it is emulated, and slower than float32.
    is_fast = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(device.type, torch.bfloat16, enabled=is_fast):
        return network(*tensors)
