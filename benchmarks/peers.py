"""The other side of the training benchmarks, one measurement to a process. Prints JSON.

python benchmarks/peers.py airbench SEED [EPOCHS] | allcnn-torch | allcnn-keras | allcnn-ours
"""

import json
import math
import sys
import time
from collections.abc import Callable

import numpy as np

from deep_prototypes.data import catalog
from deep_prototypes.data.dataset import Split
from deep_prototypes.training.device import prepare_process, tune_allocator

# About what 88.9% takes. Running it for longer would flatter us.
AIRBENCH_EPOCHS = 1.85
ALLCNN_LAYERS = ((96, 1), (96, 1), (96, 2), (192, 1), (192, 1), (192, 2), (192, 1), (192, 1))
ALLCNN_BATCH, ALLCNN_STEPS = 128, 20


def airbench(seed: str, epochs: str | float = AIRBENCH_EPOCHS) -> dict[str, float]:
    """The network of Jordan's airbench in PyTorch: bfloat16, channels last, Muon, label smoothing."""
    prepare_process()
    import torch
    from torch import nn

    torch.manual_seed(int(seed))
    data = catalog.load("cifar10")
    mean, spread = data.train.images[:5000].mean((0, 1, 2)), data.train.images[:5000].std((0, 1, 2))

    def tensor(images: np.ndarray) -> torch.Tensor:
        return (
            (torch.from_numpy(images) - torch.tensor(mean).float()) / torch.tensor(spread).float()
        ).permute(0, 3, 1, 2)

    images, labels = tensor(data.train.images), torch.from_numpy(data.train.labels)
    whiten = nn.Conv2d(3, 24, 2, bias=False).requires_grad_(False)
    patches = nn.functional.unfold(images[:1000], 2).transpose(1, 2).reshape(-1, 12)
    variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
    filters = (directions / (variances + 5e-4).sqrt()).T.reshape(12, 3, 2, 2)
    whiten.weight.copy_(torch.cat([filters, -filters]))

    stack, kernels, biases, width = [whiten, nn.GELU()], [], [], 24
    for channels, pools in ((64, True), (64, False), (256, True), (256, False), (256, True), (256, False)):
        convolution, norm = (
            nn.Conv2d(width, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels, 1e-4, 0.4),
        )
        nn.init.dirac_(convolution.weight.data[:width])
        norm.weight.requires_grad_(False)
        stack += [convolution, *[nn.MaxPool2d(2)] * pools, norm, nn.GELU()]
        kernels, biases, width = [*kernels, convolution.weight], [*biases, norm.bias], channels
    trunk = nn.Sequential(*stack, nn.MaxPool2d(3), nn.Flatten()).to(memory_format=torch.channels_last)
    head = nn.Linear(width, 10, bias=False)
    sgd = torch.optim.SGD([{"params": biases}, {"params": head.parameters()}], momentum=0.85, nesterov=True)
    velocities = [torch.zeros_like(kernel) for kernel in kernels]

    def logits(batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            features = trunk(batch.contiguous(memory_format=torch.channels_last))
        return head(0.25 * features.float())

    size, started = 250, time.perf_counter()
    per_epoch, flipped = len(labels) // size, torch.rand(len(labels)) < 0.5
    steps = math.ceil(float(epochs) * per_epoch)
    for step in range(steps):
        if step % per_epoch == 0:
            order, flipped = torch.randperm(len(labels)).view(per_epoch, size), ~flipped
        rows, rate = order[step % per_epoch], 1 - step / steps
        batch = torch.where(flipped[rows, None, None, None], images[rows].flip(3), images[rows])
        nn.functional.cross_entropy(logits(batch), labels[rows], label_smoothing=0.2).backward()
        sgd.param_groups[0]["lr"], sgd.param_groups[1]["lr"] = 2.0 * rate, 0.1 * rate
        sgd.step()
        with torch.no_grad():
            for kernel, velocity in zip(kernels, velocities, strict=True):
                x = kernel.grad.add(velocity.mul_(0.6).add_(kernel.grad), alpha=0.6).flatten(1)
                x = (x / (x.norm() + 1e-7)).bfloat16()
                for _ in range(3):
                    gram = x @ x.T
                    x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
                kernel.mul_(len(kernel) ** 0.5 / kernel.norm()).sub_(x.view(kernel.shape), alpha=0.12 * rate)
        trunk.zero_grad()
        head.zero_grad()
    seconds = time.perf_counter() - started

    @torch.no_grad()
    def accuracy(split: Split) -> float:
        answers = torch.cat([logits(batch).argmax(1) for batch in tensor(split.images).split(size)])
        return float((answers.numpy() == split.labels).mean())

    trunk.eval()
    return {"seconds": seconds, "val_accuracy": accuracy(data.val), "test_accuracy": accuracy(data.test)}


def images_per_second(epoch: Callable[[int], object]) -> dict[str, float]:
    epoch(2)
    started = time.perf_counter()
    epoch(ALLCNN_STEPS)
    return {"images_per_second": ALLCNN_STEPS * ALLCNN_BATCH / (time.perf_counter() - started)}


def allcnn_torch() -> dict[str, float]:
    prepare_process()
    import torch
    from torch import nn

    train, stack, width = catalog.load("cifar10").train, [], 3
    for channels, stride in ALLCNN_LAYERS:
        last = nn.Dropout(0.5) if stride == 2 else nn.BatchNorm2d(channels)
        stack, width = (
            [*stack, nn.Conv2d(width, channels, 3, stride, 1), nn.ReLU(inplace=True), last],
            channels,
        )
    model = nn.Sequential(*stack, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))
    model = model.to(memory_format=torch.channels_last)
    sgd = torch.optim.SGD(model.parameters(), 0.01, 0.9, nesterov=True)

    def epoch(steps: int) -> None:
        for rows in np.arange(steps * ALLCNN_BATCH).reshape(steps, -1):
            images, labels = map(torch.from_numpy, train.take(rows)[:2])
            with torch.autocast("cpu", torch.bfloat16):
                loss = nn.functional.cross_entropy(model(images.permute(0, 3, 1, 2) / 64 - 2), labels)
            sgd.zero_grad()
            loss.backward()
            sgd.step()

    return images_per_second(epoch)


def allcnn_keras() -> dict[str, float]:
    """As a tutorial would write it: stock layers, float32, `fit`."""
    import keras
    from keras import layers

    train, model = catalog.load("cifar10").train, keras.Sequential([layers.Rescaling(1 / 64, -2)])
    for channels, stride in ALLCNN_LAYERS:
        model.add(layers.Conv2D(channels, 3, stride, "same", activation="relu"))
        model.add(layers.Dropout(0.5) if stride == 2 else layers.BatchNormalization())
    model.add(layers.GlobalAveragePooling2D())
    model.add(layers.Dense(10))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.01, 0.9, nesterov=True), loss)

    def epoch(steps: int) -> None:
        part = train.take(slice(steps * ALLCNN_BATCH))
        model.fit(part.images, part.labels, batch_size=ALLCNN_BATCH, verbose=0)

    return images_per_second(epoch)


def allcnn_ours() -> dict[str, float]:
    """The second epoch of a real `paper` run on as many images; the first includes compiling."""
    import tempfile

    from deep_prototypes.runs.study import load_study
    from deep_prototypes.training.run import train

    images = ALLCNN_STEPS * ALLCNN_BATCH
    study = load_study("paper", {"epochs": 2, "train_images": images, "validation_only": True})
    with tempfile.TemporaryDirectory() as out:
        return {"images_per_second": images / train(study, "softmax", 0, out).history["seconds"].iloc[-1]}


if __name__ == "__main__":
    tune_allocator()  # as the command does; the peers get it too
    print(json.dumps(globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])))
