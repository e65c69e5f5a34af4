#!/usr/bin/env python3
"""Write the seeded checkpoints in resources/models, and what other programs compute from them.

Logits come from transformers in FP32, GGUF files from llama.cpp's converter, and dequantised
blocks from its gguf package. Usage: model_fixtures.py LLAMA_CPP_SOURCE
"""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from safetensors.torch import save_file

OUT = Path(__file__).resolve().parent.parent / "resources" / "models"
IDS = [(7 * i * i + 3 * i + 1) % 61 for i in range(80)]  # as in Fixtures.java
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 61,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama2": (
        "llama",
        {"num_key_value_heads": 4, "rope_scaling": {"rope_type": "linear", "factor": 2.0}},
    ),
    "llama3": (
        "llama",
        {"head_dim": 16, "rope_theta": 500.0, "rope_scaling": LLAMA3, "tie_word_embeddings": True},
    ),
    "mistral": ("mistral", {"sliding_window": 9}),
    "smollm3": ("smollm3", {"num_hidden_layers": 4}),
    "qwen2": ("qwen2", {"rope_scaling": YARN}),
    "qwen3": ("qwen3", {"head_dim": 24, "tie_word_embeddings": True}),
    "granite": (
        "granite",
        {
            "embedding_multiplier": 3.0,
            "residual_multiplier": 0.4,
            "attention_multiplier": 0.2,
            "logits_scaling": 2.0,
        },
    ),
    "mixtral": ("mixtral", {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "qwen3moe": (
        "qwen3_moe",
        {
            "head_dim": 16,
            "num_experts": 7,
            "num_experts_per_tok": 3,
            "moe_intermediate_size": 20,
            "norm_topk_prob": True,
        },
    ),
    "phi3": ("phi3", {"sliding_window": 21, "original_max_position_embeddings": 256}),
    "phi4": (
        "phi3",
        {
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "partial_rotary_factor": 0.75,
            "original_max_position_embeddings": 128,
            "rope_scaling": {
                "rope_type": "longrope",
                "short_factor": [1.0, 1.1, 1.3, 1.6, 2.0, 2.5],
                "long_factor": [1.0, 2.0, 4.0, 8.0, 16.0, 32.0],
            },
        },
    ),
    "gpt2": ("gpt2", {"n_ctx": 256}),
}
ENCODERS = ("bert", "roberta")
# These models have no tokenizer, so the converter is told to write only how many tokens they have.
CONVERT = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
import conversion.base
def prepare_metadata(self, vocab_only):
    conversion.base.ModelBase.prepare_metadata(self, vocab_only)
    self.gguf_writer.add_tokenizer_model("none")
    self.gguf_writer.add_vocab_size(self.hparams["vocab_size"])
conversion.base.TextModel.prepare_metadata = prepare_metadata
runpy.run_path(sys.path[0] + "/convert_hf_to_gguf.py", run_name="__main__")
"""


def seeded(kind: str, settings: dict[str, Any]) -> Any:
    torch.manual_seed(1)
    sizes = {k: v for k, v in SIZES.items() if kind != "gpt2" or "key_value" not in k}
    config = transformers.AutoConfig.for_model(kind, **{**sizes, **settings})
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    for name, weight in model.named_parameters():
        is_norm = weight.dim() == 1 and name.endswith("weight")
        weight.copy_((torch.randn_like(weight) * 0.2 + is_norm).bfloat16())
    return model.eval()


def save_logits(model: Any, file: Path) -> None:
    file.write_bytes(
        model(torch.tensor([IDS]), use_cache=False).logits[0].float().numpy().tobytes()
    )


def convert(folder: Path) -> None:
    options = [str(folder), "--outtype", "f32", "--outfile", str(folder.with_suffix(".gguf"))]
    options += ["--no-mtp"] if folder.name.startswith(("qwen35", "qwen3next")) else []
    subprocess.run([sys.executable, "-c", CONVERT, sys.argv[1], *options], check=True)


def looped(**settings: Any) -> tuple[Any, dict[str, torch.Tensor]]:
    """Nanbeige, as a Llama whose layers repeat, with its final norm between the passes."""
    model = seeded(
        "llama", {"num_hidden_layers": 4, "rope_theta": 7e7, "rms_norm_eps": 1e-5, **settings}
    )
    layers = model.model.layers
    for first, second in zip(layers[:2], layers[2:], strict=True):
        for own, repeated in zip(first.parameters(), second.parameters(), strict=True):
            repeated.data = own.data
    layers[1].register_forward_hook(lambda _module, _input, x: model.model.norm(x))
    state = model.state_dict()
    return model, {k: v for k, v in state.items() if "layers.2" not in k and "layers.3" not in k}


def bf16() -> None:
    """A BF16 checkpoint, with the logits of the eager code in that type."""
    seeded("qwen3", {"head_dim": 24}).bfloat16().save_pretrained(OUT / "bf16")
    (OUT / "bf16" / "generation_config.json").unlink()
    load = transformers.AutoModelForCausalLM.from_pretrained
    save_logits(load(OUT / "bf16", dtype="auto", attn_implementation="eager"), OUT / "bf16.logits")


def fp8() -> None:
    """Matrices of 8-bit floats, scaled in each of the ways that publishers use."""
    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 1, "head_dim": 16}
    model = seeded("llama", sizes)
    model.config.quantization_config = {"quant_method": "fp8"}
    model.config.save_pretrained(OUT / "fp8")
    tensors = {name: weight.bfloat16() for name, weight in model.state_dict().items()}
    for name, weight in model.state_dict().items():
        if not name.endswith("proj.weight"):
            continue
        rows, columns = weight.shape
        if "mlp" in name:
            suffix, scales = "_scale_inv", torch.rand(-(-rows // 128), -(-columns // 128))
            each = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:rows, :columns]
        else:
            shape = {"q": (), "k": (rows, 1), "v": (rows,), "o": (1,)}[name.split(".")[-2][0]]
            suffix, scales = "_scale", torch.rand(shape).bfloat16()
            each = scales.reshape(-1, 1)
            tensors[name.replace("weight", "input_scale")] = torch.ones(())
        tensors[name + suffix], each = (scales + 1) / 1024, ((each + 1) / 1024).float()
        tensors[name] = (weight * 400).clamp(-448, 448).to(torch.float8_e4m3fn)
        weight.copy_(tensors[name].float() * each)
    save_file(tensors, OUT / "fp8" / "model.safetensors")
    save_logits(model, OUT / "fp8.logits")


def encoder(kind: str, **settings: Any) -> Any:
    torch.manual_seed(1)
    sizes = {**SIZES, "vocab_size": 62, "pad_token_id": 61, **settings}
    del sizes["num_key_value_heads"]
    config = transformers.AutoConfig.for_model(kind, **sizes)
    model = transformers.AutoModel.from_config(config, add_pooling_layer=False).eval()
    for name, weight in model.named_parameters():
        weight.copy_(torch.randn_like(weight) * 0.2 + name.endswith("LayerNorm.weight"))
    return model


def encoders() -> None:
    """BERT and RoBERTa, with their last states in place of logits. No token is padding."""
    for kind in ENCODERS:
        model = encoder(kind)
        model.save_pretrained(OUT / kind)
        states = model(torch.tensor([IDS])).last_hidden_state[0]
        (OUT / f"{kind}.logits").write_bytes(states.numpy().tobytes())


def save_nanbeige(folder: Path, **settings: Any) -> Any:
    model, tensors = looped(head_dim=16, **settings)
    folder.mkdir()
    names = {k: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, k in enumerate(tensors)}
    for shard in set(names.values()):
        save_file({k: v for k, v in tensors.items() if names[k] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    config = {
        **SIZES,
        "model_type": "nanbeige",
        "architectures": ["NanbeigeForCausalLM"],
        "head_dim": 16,
        "num_loops": 2,
        "rope_theta": 7e7,
        "rms_norm_eps": 1e-5,
        **settings,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    return model


def nanbeige() -> None:
    save_logits(save_nanbeige(OUT / "nanbeige"), OUT / "nanbeige.logits")
    convert(OUT / "nanbeige")


def viper() -> None:
    model, tensors = looped(hidden_size=64, intermediate_size=128, head_dim=16)

    # Mild weights keep the error of 8-bit activations as small as it is in a trained model.
    for name, weight in tensors.items():
        weight.mul_(0.125 if "_proj" in name else 1)

    def blob(data: bytes) -> bytes:
        return struct.pack("<Q", len(data)) + data

    def dense(weight: torch.Tensor) -> bytes:
        return blob(weight.bfloat16().view(torch.int16).numpy().tobytes())

    def quantised(weight: torch.Tensor) -> bytes:
        groups = weight.view(-1, 64)
        scales = (groups.abs().amax(1, keepdim=True) / 7).bfloat16().float()
        codes = (groups / scales).round().clamp(-8, 7)
        groups.copy_(codes * scales)
        nibbles = (codes + 8).byte().flatten()
        return blob((nibbles[0::2] | nibbles[1::2] << 4).numpy().tobytes()) + dense(scales)

    parts = [f"self_attn.{p}" for p in "qkvo"] + [f"mlp.{p}" for p in ("gate", "up", "down")]
    layers = [f"model.layers.{i}" for i in range(2)]
    norms = ("input_layernorm", "post_attention_layernorm")
    data = b"VIPER" + bytes(11) + struct.pack("<10I", 1, 2, 2, 64, 128, 4, 2, 16, 61, 256)
    data += 2 * b"".join(quantised(tensors[f"{n}.{p}_proj.weight"]) for n in layers for p in parts)
    data += dense(tensors["model.embed_tokens.weight"]) + quantised(tensors["lm_head.weight"])
    data += dense(tensors["model.norm.weight"])
    data += 2 * b"".join(dense(tensors[f"{n}.{p}.weight"]) for n in layers for p in norms)
    (OUT / "viper.viper").write_bytes(data)
    save_logits(model, OUT / "viper.logits")


def blocks() -> None:
    """Random blocks of each type beside their values, as a split set of GGUF files."""
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(OUT / "blocks.gguf", "none", split_max_tensors=24)
    names = "F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 TQ1_0"
    for name in f"{names} TQ2_0 IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S".split():
        kind = gguf.GGMLQuantizationType[name]
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        while True:
            raw = random.integers(0, 256, (2, 256 // weights * size), dtype=np.uint8)
            if weights == 1:
                raw[:, 1::2] &= 0xBF
            with np.errstate(all="ignore"):
                values = gguf.quants.dequantize(raw, kind)
            if np.isfinite(values).all():
                break
        writer.add_tensor(name, raw, raw_dtype=kind)
        writer.add_tensor(f"{name}.values", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def stretched() -> None:
    """The first logits of a text that is longer than LongRoPE's first length."""
    logits = seeded(*MODELS["phi4"])(torch.tensor([IDS * 2]), use_cache=False).logits
    (OUT / "phi4.stretched.logits").write_bytes(logits[0, : len(IDS)].numpy().tobytes())


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    for name, (kind, settings) in MODELS.items():
        model = seeded(kind, settings)
        model.save_pretrained(OUT / name)
        (OUT / name / "generation_config.json").unlink()
        save_logits(model, OUT / f"{name}.logits")
        # GGUF has no key for Mistral's window.
        if name != "mistral":
            convert(OUT / name)
    bf16()
    fp8()
    encoders()
    nanbeige()
    viper()
    blocks()
    stretched()


if __name__ == "__main__":
    with torch.no_grad():
        main()
