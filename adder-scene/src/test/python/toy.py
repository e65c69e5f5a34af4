"""A small DVLT with seeded weights, and photos for it."""

import json
import math
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
# Each case's photos' sizes, --size and --steps.
CASES = {
    "mixed": ([(90, 61), (31, 45), (75, 70), (150, 75)], 75, 3),
    "lone": ([(40, 120)], 98, 1),
}


def weights(name: str, shape: list[int], random: np.random.RandomState) -> np.ndarray:
    values = random.uniform(-1, 1, shape)
    if name == "ray_decoder.head.bias":
        # Directions that fan out within a patch give every view a camera that all its rays agree on.
        down, right = (np.indices((14, 14)) - 6.5) / 12
        return np.stack([right + 0.2, down, *(np.full((14, 14), x) for x in (1, 2, 0, -1))]).ravel()
    if name == "ray_decoder.head.weight":
        return values / 400
    if not name.endswith(".weight"):
        return values / 4 if name.endswith((".bias", ".gamma")) else values
    return 1 + values / 4 if len(shape) == 1 else values / math.sqrt(math.prod(shape[1:]))


def write_model(file: Path) -> Path:
    random = np.random.RandomState(1)
    shapes = json.loads((HERE / "toy.json").read_text())
    save_file({n: weights(n, s, random).astype(np.float32) for n, s in shapes.items()}, file)
    return file


def picture(width: int, height: int, seed: int = 0) -> Image.Image:
    y, x = np.indices((height, width))
    waves = [np.sin(x / (5 + i) + seed) * np.cos(y / (9 - 2 * i) + i) for i in range(3)]
    return Image.fromarray((128 + 120 * np.stack(waves, -1)).astype(np.uint8))


def write_photos(folder: Path, sizes: list[tuple[int, int]]) -> Path:
    folder.mkdir()
    for i, size in enumerate(sizes):
        picture(*size, i).save(folder / f"{i}.png")
    return folder


def sample(values: np.ndarray) -> np.ndarray:
    return values.ravel()[:: 1 if values.size < 1000 else 53]
