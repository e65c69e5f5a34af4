#!/usr/bin/env python3
"""Add the seeded checkpoints of Gemma, LFM2, Qwen3.5 and gpt-oss to those of model_fixtures.py.

Each GGUF also gets llama.cpp's own logits. Usage: hybrid_fixtures.py LLAMA_CPP_SOURCE LIBLLAMA
"""

import ctypes
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from model_fixtures import IDS, OUT, SIZES, convert, save_logits, seeded
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

LOCAL, GLOBAL, LINEAR = "sliding_attention", "full_attention", "linear_attention"
GEMMA4 = {"head_dim": 8, "global_head_dim": 16, "sliding_window": 11}
LFM2 = {"layer_types": ["conv", GLOBAL, "conv"], "num_hidden_layers": 3}
QWEN35 = {
    "head_dim": 32,
    "layer_types": [LINEAR, GLOBAL, LINEAR],
    "num_hidden_layers": 3,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
GPT_OSS = {"head_dim": 16, "sliding_window": 13, "num_experts_per_tok": 2}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "gemma3": (
        "gemma3_text",
        {
            "num_hidden_layers": 6,
            "intermediate_size": 24,
            "head_dim": 8,
            "query_pre_attn_scalar": 8,
            "sliding_window": 11,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
    ),
    "gemma4": (
        "gemma4_text",
        {
            **GEMMA4,
            "layer_types": [LOCAL, GLOBAL, LOCAL, GLOBAL],
            "num_hidden_layers": 4,
            "intermediate_size": 24,
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 16,
            "vocab_size_per_layer_input": 61,
            "final_logit_softcapping": 3.0,
        },
    ),
    "gemma4moe": (
        "gemma4_text",
        {
            **GEMMA4,
            "layer_types": [LOCAL, GLOBAL],
            "hidden_size_per_layer_input": 0,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "enable_moe_block": True,
            "num_experts": 5,
            "top_k_experts": 2,
            "moe_intermediate_size": 20,
        },
    ),
    "lfm2": ("lfm2", {**LFM2, "block_multiple_of": 8, "intermediate_size": 72}),
    "lfm2moe": (
        "lfm2_moe",
        {
            **LFM2,
            "num_dense_layers": 1,
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 20,
        },
    ),
    "qwen35": ("qwen3_5_text", QWEN35),
    "qwen35moe": (
        "qwen3_5_moe_text",
        {
            **QWEN35,
            "layer_types": [LINEAR, GLOBAL],
            "num_hidden_layers": 2,
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 20,
            "shared_expert_intermediate_size": 24,
        },
    ),
    "gptoss": ("gpt_oss", {**GPT_OSS, "num_local_experts": 4, "intermediate_size": 24}),
    "gptoss-mxfp4": ("gpt_oss", {**GPT_OSS, "num_local_experts": 2, "intermediate_size": 64}),
}
# These are published inside a model that also sees, under a prefix.
WRAPPED = {
    "gemma3": ("gemma3", "language_model.model."),
    "gemma4": ("gemma4", "model.language_model."),
    "qwen35": ("qwen3_5", "model.language_model."),
}


def vary(model: Any) -> None:
    """Seeds what starts as a constant, and drives gpt-oss's experts past their limits."""
    for name, values in model.state_dict().items():
        if name.endswith(("layer_scalar", "router.scale", "per_expert_scale")):
            values.copy_((1 + 0.2 * torch.randn_like(values)).bfloat16())
        elif name.endswith(("expert_bias", "sinks")):
            values.copy_((torch.randn_like(values) * (2 if "sinks" in name else 0.1)).bfloat16())
        elif name.endswith("gate_up_proj") and model.config.model_type == "gpt_oss":
            values.mul_(4)
        elif name.endswith("A_log"):
            values.sub_(2)
        # Gemma 3 and Qwen3.5 add one to a norm's weights.
        elif name.endswith("norm.weight") and "linear_attn" not in name:
            values.sub_(int(model.config.model_type.startswith(("gemma3", "qwen3_5"))))


def pack_experts(model: Any) -> dict[str, torch.Tensor]:
    """Gives the experts weights that MXFP4 holds, and returns those as OpenAI stores them."""
    packed = {}
    for name, weight in model.named_parameters():
        if "experts" in name and name.endswith("proj"):
            shape = (weight.shape[0], weight.shape[2], weight.shape[1] // 32)
            blocks = torch.randint(0, 256, (*shape, 16), dtype=torch.uint8)
            scales = torch.randint(121, 124, shape, dtype=torch.uint8)
            weight.copy_(convert_moe_packed_tensors(blocks, scales, dtype=torch.float32))
            packed |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
    return packed


def rewrite(folder: Path, name: str, packed: dict[str, torch.Tensor]) -> None:
    tensors = load_file(folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    if packed:
        tensors = {k: v for k, v in tensors.items() if f"{k}_blocks" not in packed} | packed
        config["quantization_config"] = {"quant_method": "mxfp4"}
    elif name in WRAPPED:
        kind, prefix = WRAPPED[name]
        tensors = {k.replace("model.", prefix, 1): v for k, v in tensors.items()}
        config = {"model_type": kind, "text_config": config}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


class Options(ctypes.Structure):
    """Room for either of llama.cpp's structures of options, which are left at their defaults."""

    _fields_ = (("words", ctypes.c_uint64 * 64),)


class Tokens(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * 7),)


def save_llama_logits(file: Path) -> None:
    llama = ctypes.CDLL(sys.argv[2])
    llama.llama_model_default_params.restype = Options
    llama.llama_context_default_params.restype = Options
    llama.llama_model_load_from_file.restype = ctypes.c_void_p
    llama.llama_init_from_model.restype = ctypes.c_void_p
    llama.llama_batch_get_one.restype = Tokens
    llama.llama_get_logits_ith.restype = ctypes.POINTER(ctypes.c_float)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(file), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    context = ctypes.c_void_p(llama.llama_init_from_model(ctypes.c_void_p(model), options))
    rows = []
    for token in map(ctypes.c_int32, IDS):
        if llama.llama_decode(context, llama.llama_batch_get_one(ctypes.byref(token), 1)):
            sys.exit(f"llama.cpp cannot run {file}")
        rows.append(llama.llama_get_logits_ith(context, -1)[: SIZES["vocab_size"]])
    file.with_suffix(".llama.logits").write_bytes(np.array(rows, np.float32).tobytes())


def main() -> None:
    for name, (kind, settings) in MODELS.items():
        folder = OUT / name
        shutil.rmtree(folder, ignore_errors=True)
        model = seeded(kind, settings)
        vary(model)
        packed = pack_experts(model) if name.endswith("mxfp4") else {}
        model.save_pretrained(folder)
        (folder / "generation_config.json").unlink()
        save_logits(model, OUT / f"{name}.logits")
        if packed:
            rewrite(folder, name, packed)
        # Gemma's converter counts the tokens.
        tokenizer = {"model": {"vocab": [0] * SIZES["vocab_size"]}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        convert(folder)
        (folder / "tokenizer.json").unlink()
        if name in WRAPPED:
            rewrite(folder, name, {})
        save_llama_logits(folder.with_suffix(".gguf"))


if __name__ == "__main__":
    with torch.no_grad():
        main()
