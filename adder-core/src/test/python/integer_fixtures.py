"""Writes random matrices as AWQ, GPTQ and compressed-tensors store them, beside their values.

The values are what autoawq, auto-gptq and compressed-tensors make of them. Only one file of each
of the first two is run, so they can be installed with --no-deps.
"""

import importlib.util
import json
import runpy
from pathlib import Path
from typing import Any

import torch
from compressed_tensors.compressors import unpack_from_int32
from compressed_tensors.quantization import QuantizationArgs, dequantize
from safetensors.torch import save_file

OUT = Path(__file__).resolve().parents[1] / "resources/integers"
ROWS, COLUMNS = 32, 128
Tensors = dict[str, torch.Tensor]


def one_file(package: str, name: str) -> dict[str, Any]:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return runpy.run_path(str(Path(spec.origin).parent / name))


def words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape).int()


def scales(*shape: int, dtype: torch.dtype = torch.half) -> torch.Tensor:
    return (0.001 + 0.01 * torch.rand(shape)).to(dtype)


def awq() -> Tensors:
    stored = {"qweight": words(COLUMNS, 4), "qzeros": words(2, 4), "scales": scales(2, ROWS)}
    unpack = one_file("awq", "utils/packing_utils.py")["dequantize_gemm"]
    values = unpack(stored["qweight"], stored["qzeros"], stored["scales"].float(), 4, 64)
    return stored | {"values": values.T}


def gptq(bits: int, group: int, zeros: int | None) -> Tensors:
    kind = one_file("auto_gptq", "nn_modules/qlinear/qlinear_cuda_old.py")["QuantLinear"]
    layer = kind(bits, group, COLUMNS, ROWS, bias=False)
    layer.qweight, layer.scales = words(*layer.qweight.shape), scales(*layer.scales.shape)
    layer.qzeros = words(*layer.qzeros.shape) if zeros is None else layer.qzeros + zeros
    stored = dict(layer.state_dict())
    layer.scales = layer.scales.float()
    return stored | {"values": layer(torch.eye(COLUMNS)).T}


def compressed(bits: int, groups: int, symmetric: bool, packed: bool = True) -> Tensors:
    shape = torch.Size([ROWS, COLUMNS])
    stored = {"weight_scale": scales(ROWS, groups, dtype=torch.bfloat16)}
    bytes_or_nibbles, zeros = words(ROWS, COLUMNS * bits // 32), None
    codes = unpack_from_int32(bytes_or_nibbles, bits, shape)
    if packed:
        stored |= {"weight_packed": bytes_or_nibbles, "weight_shape": torch.tensor(shape)}
    else:
        stored["weight"] = codes
    if not symmetric:
        stored["weight_zero_point"] = words(ROWS * bits // 32, groups)
        zeros = unpack_from_int32(stored["weight_zero_point"], bits, torch.Size([ROWS, groups]), 0)
    how = QuantizationArgs(num_bits=bits, symmetric=symmetric, group_size=COLUMNS // groups)
    return stored | {"values": dequantize(codes, stored["weight_scale"].float(), zeros, how)}


def main() -> None:
    torch.manual_seed(1)
    tensors = {"quant_method": "compressed-tensors"}
    by_gptq = {"quant_method": "gptq", "bits": 4}
    cases = {
        "awq": (awq(), {"quant_method": "awq", "bits": 4, "version": "GEMM"}),
        "gptq": (gptq(4, -1, 0x77777777), by_gptq),
        "gptq-zeros": (gptq(4, 32, None), by_gptq | {"sym": False}),
        "gptq-bytes": (gptq(8, 64, 0x7F7F7F7F), by_gptq | {"bits": 8}),
        "packed": (compressed(4, 4, True), tensors),
        "packed-zeros": (compressed(4, 2, False), tensors),
        "packed-bytes": (compressed(8, 1, True), tensors),
        "bytes": (compressed(8, 1, True, False), tensors),
    }
    for name, (stored, method) in cases.items():
        (folder := OUT / name).mkdir(parents=True, exist_ok=True)
        named = {f"proj.{key}": value.contiguous() for key, value in stored.items()}
        save_file(named, folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps({"quantization_config": method}) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
