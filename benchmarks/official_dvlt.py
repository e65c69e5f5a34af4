#!/usr/bin/env python3
"""Run NVIDIA's own DVLT code, from a checkout of nv-tlabs/dvlt, as `adder reconstruct` is run.

Needs torch, torchvision and what that code imports, but none of its viewers.
"""

import argparse
import importlib.util
import json
import resource
import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
from PIL import Image
from safetensors.torch import load_file, save_file

UNUSED = ["open3d", "rerun", "omegaconf", "hydra", "hydra.core", "hydra.core.config_store"]


def use_checkout(checkout: Path) -> None:
    sys.path.insert(0, str(checkout / "src"))
    missing = [name for name in UNUSED if not importlib.util.find_spec(name.split(".")[0])]
    sys.modules.update({name: MagicMock() for name in missing})
    # Newer PyTorch has no TorchScript, which only helpers that are not used here ask for.
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda function: function


def build(**options: object) -> Any:
    from dvlt.model.dvlt.model import DVLTModel

    return DVLTModel(load_patch_embed_weights=False, **options).eval()


def prepare(photos: list[Path], size: int, device: str) -> torch.Tensor:
    from dvlt.common.constants import DataField
    from dvlt.util.preprocess import preprocess_images

    opened = [Image.open(photo) for photo in photos]
    return preprocess_images(opened, size, 14, torch.device(device))[DataField.IMAGES]


def results(images: torch.Tensor, predicted: dict) -> dict[str, torch.Tensor]:
    from dvlt.common.geometry import depth_to_world_coords_points
    from dvlt.common.rays import rays_to_pose

    rays, depth = predicted["rays"].float(), predicted["depth"].float().squeeze(-1)
    poses, lenses = rays_to_pose(rays, torch.ones_like(depth), *images.shape[-2:], 14)
    named = {"images": images, "rays": rays, "depth": depth, "conf": predicted["depth_conf"]}
    named |= {"extrinsics_c2w": poses, "intrinsics": lenses}
    named["points"] = depth_to_world_coords_points(depth, poses, lenses)[0]
    return {name: value[0].float().cpu().contiguous() for name, value in named.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--checkout", type=Path, required=True)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--raw", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--bf16", action="store_true")
    for name, usual in {"size": 504, "steps": 12, "warm-ups": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    use_checkout(options.checkout)
    on_gpu = options.device == "cuda"
    # Unless told otherwise, PyTorch's FP32 convolutions keep only 11 bits on a GPU.
    torch.backends.cudnn.allow_tf32 = options.bf16
    with torch.device(options.device):
        model = build(inference_steps=options.steps)
    model.load_state_dict(load_file(options.model, options.device))
    images = prepare(sorted(options.photos.iterdir()), options.size, options.device)
    for _ in range(options.warm_ups + 1):
        predicted = None
        began = time.perf_counter()
        with torch.autocast(options.device, torch.bfloat16, enabled=options.bf16):
            predicted = model.to(options.device).forward_inference(images)
        if on_gpu:
            torch.cuda.synchronize()
        seconds = time.perf_counter() - began
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    memory = {"peak_rss_mb": resident, "device_mb": torch.cuda.max_memory_allocated() >> 20}
    save_file(results(images, predicted), options.raw)
    print(json.dumps({"forward_s": seconds, **memory}))


if __name__ == "__main__":
    main()
