"""Gradient descent on a dict of tensors, which is then stored as the package reads it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bsscli.arrays import Array
from bsscli.weights import perceptron

Weights = dict[str, Any]


def layers(sizes: Mapping[str, tuple[int, int]]) -> Weights:
    torch.manual_seed(0)
    w = {name: torch.randn(shape) * 0.8 / shape[0] ** 0.5 for name, shape in sizes.items()}
    w |= {f"{name}_bias": torch.zeros(shape[1]) for name, shape in sizes.items()}
    return {name: tensor.requires_grad_() for name, tensor in w.items()}


def standardising(rows: Array, prefix: str = "") -> Weights:
    values = {"mean": rows.mean(axis=0), "scale": 1 / (rows.std(axis=0) + 1e-3)}
    return {prefix + name: torch.tensor(value, dtype=torch.float32) for name, value in values.items()}


def fit(
    name: str,
    w: Weights,
    loss: Callable[[Any, bool], Any],
    batches: Callable[[], Sequence[Any]],
    held_out: Iterable[Any],
    *,
    epochs: int,
    rate: float,
    decay: float = 0.05,
) -> None:
    """`loss(batch, training)` is lowered by AdamW, at a rate that rises and then falls to nothing."""
    free, rng = [tensor for tensor in w.values() if tensor.requires_grad], np.random.default_rng(0)
    optimiser = torch.optim.AdamW(free, weight_decay=decay)
    for epoch in range(epochs):
        some, total = batches(), 0.0
        for step, index in enumerate(rng.permutation(len(some))):
            done = (epoch + (step + 1) / len(some)) / epochs
            optimiser.param_groups[0]["lr"] = rate * min(done / 0.03, (1.01 - done) / 0.98)
            optimiser.zero_grad()
            (value := loss(some[index], True)).backward()
            torch.nn.utils.clip_grad_norm_(free, 3.0)
            optimiser.step()
            total += value.item() / len(some)
        if (epoch + 1) % -(-epochs // 8) == 0 or epoch + 1 == epochs:
            with torch.no_grad():
                unseen = np.mean([loss(batch, False).item() for batch in held_out])
            print(f"{name}: epoch {epoch + 1}, loss {total:.3f}, held out {unseen:.3f}", flush=True)


def train_perceptron(name: str, rows: Sequence[tuple[Array, bool]]) -> Weights:
    x, y = (np.array(part, np.float32) for part in zip(*rows, strict=True))
    w, held = layers({"hidden": (x.shape[1], 24), "out": (24, 1)}) | standardising(x), len(x) // 10
    data = torch.tensor(np.column_stack([x, y]))

    def loss(batch: Any, training: bool) -> Any:
        cues = batch[:, :-1] + 0.2 * training * torch.randn_like(batch[:, :-1]) / w["scale"]
        return torch.nn.functional.binary_cross_entropy_with_logits(perceptron(w, cues), batch[:, -1])

    fit(name, w, loss, lambda: data[held:].split(128), [data[:held]], epochs=40, rate=1e-2)
    return w


def save(path: Path, w: Weights, dtype: type = np.float32) -> None:
    np.savez(path, **{name: tensor.detach().numpy().astype(dtype) for name, tensor in w.items()})
