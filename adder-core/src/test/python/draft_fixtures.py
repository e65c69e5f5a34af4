#!/usr/bin/env python3
"""Write seeded models with draft heads, and what those heads guess along a greedy answer.

The heads for multi-token prediction run in transformers, and EAGLE-3 in its authors' code.

Usage: draft_fixtures.py LLAMA_CPP_SOURCE EAGLE_SOURCE
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from family_fixtures import MODELS
from hybrid_fixtures import GLOBAL, LINEAR, QWEN35
from hybrid_fixtures import MODELS as HYBRIDS
from model_fixtures import CONVERT, IDS, seeded
from model_fixtures import OUT as MODELS_FOLDER
from safetensors.torch import load_file, save_file
from transformers.modeling_layers import MtpLayer

OUT = MODELS_FOLDER.parent / "drafts"
PROMPT, ANSWER, DEPTH = 55, 20, 3  # as in HeadOracle.java
SMALL = {"num_hidden_layers": 3, "intermediate_size": 16}
TWO_ATTEND = {"head_dim": 16, "layer_types": [LINEAR, GLOBAL, GLOBAL]}
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "qwen35": ("qwen3_5_text", {**QWEN35, **TWO_ATTEND}),
    "glm4moe": MODELS["glm4moe"],
    "deepseek3": MODELS["deepseek3"],
    "qwen35moe": (HYBRIDS["qwen35moe"][0], {**HYBRIDS["qwen35moe"][1], **TWO_ATTEND}),
    "qwen3next": (MODELS["qwen3next"][0], {**MODELS["qwen3next"][1], **TWO_ATTEND}),
}
QWEN_NAMES = {
    "eh_proj": "fc",
    "enorm": "pre_fc_norm_embedding",
    "hnorm": "pre_fc_norm_hidden",
    "shared_head.norm": "norm",
}
# Takes each position's state and next token, and gives each one's logits and new state.
Head = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def seed(module: Any, norms_less_one: bool = False) -> None:
    for weight in module.parameters():
        is_norm = weight.dim() == 1 and not norms_less_one
        weight.copy_((torch.randn_like(weight) * 0.2 + is_norm).bfloat16())


def causal(length: int) -> torch.Tensor:
    return torch.full((length, length), -torch.inf).triu(1)[None, None]


def greedy(model: Any) -> torch.Tensor:
    ids = torch.tensor([IDS[:PROMPT]])
    for _ in range(ANSWER):
        ids = torch.cat([ids, model(ids, use_cache=False).logits[:, -1:].argmax(-1)], 1)
    return ids


def save_guesses(name: str, ids: Any, states: Any, head: Head, tokens: Any) -> None:
    """After each token of the answer, the logits of three guesses, each made from the last."""
    rows = []
    for count in range(PROMPT + 1, PROMPT + ANSWER):
        given, following = states[:, : count - 1], ids[:, 1:count]
        for _ in range(DEPTH):
            logits, new = head(given, following)
            rows.append(logits[0, -1])
            given = torch.cat([given, new[:, -1:]], 1)
            following = torch.cat([following, tokens[logits[:, -1:].argmax(-1)]], 1)
    (OUT / f"{name}.logits").write_bytes(torch.stack(rows).numpy().tobytes())
    facts = {"answer": ids[0, PROMPT:].tolist(), "tokens": tokens.tolist()}
    (OUT / f"{name}.json").write_text(json.dumps(facts) + "\n")


def convert(folder: Path, name: str, *options: str) -> None:
    files = [str(folder), "--outtype", "f32", "--outfile", str(OUT / name)]
    subprocess.run([sys.executable, "-c", CONVERT, sys.argv[1], *files, *options], check=True)


def write_mtp(name: str) -> None:
    """The last of three layers becomes the head, under its publisher's names."""
    kind, settings = FAMILIES[name]
    whole = seeded(kind, {**settings, **SMALL})
    is_qwen = name.startswith("qwen")
    for key, values in whole.state_dict().items():
        values.sub_(int(is_qwen and key.endswith("norm.weight") and "linear_attn" not in key))
    block = whole.model.layers[2]
    layer = MtpLayer(whole.config, type(block), type(whole.model.norm), 2).eval()
    seed(layer, is_qwen)
    layer.mtp_block = block
    folder = OUT / name
    whole.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    tensors = load_file(folder / "model.safetensors")
    for own, stored in zip(("eh_proj", "enorm", "hnorm", "post_norm"), QWEN_NAMES, strict=True):
        key = f"mtp.{QWEN_NAMES[stored]}" if is_qwen else f"model.layers.2.{stored}"
        tensors[f"{key}.weight"] = getattr(layer, own).weight
    if is_qwen:
        tensors = {k.replace("model.layers.2.", "mtp.layers.0."): v for k, v in tensors.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    config |= {key: config[key][:2] for key in config if key.endswith("layer_types")}
    config["num_hidden_layers"] = 2
    config["mtp_num_hidden_layers" if is_qwen else "num_nextn_predict_layers"] = 1
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")

    def head(states: torch.Tensor, following: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        positions = torch.arange(following.shape[1])[None]
        turns = model.model.rotary_emb(
            states, positions.expand(3, 1, -1) if "35" in name else positions
        )
        embedded = model.model.embed_tokens(following)
        new = layer(embedded, states, turns, causal(following.shape[1]), positions, None)
        return model.lm_head(new), new

    ids = greedy(model)
    states = model.model(ids, use_cache=False).last_hidden_state
    save_guesses(name, ids, states, head, torch.arange(model.config.vocab_size))
    if name in ("qwen35", "glm4moe"):
        convert(folder, f"{name}.gguf")
    if name == "qwen35":
        convert(folder, f"mtp-{name}.gguf", "--mtp")


def write_eagle() -> None:
    sys.path.insert(0, sys.argv[2])
    from eagle.model import cnets

    model = seeded("llama", {"num_hidden_layers": 8, "intermediate_size": 8})
    model.save_pretrained(OUT / "llama")
    (OUT / "llama" / "generation_config.json").unlink()
    shared = ("hidden_size", "num_attention_heads", "num_key_value_heads", "vocab_size")
    config = {key: getattr(model.config, key) for key in shared} | {
        "architectures": ["LlamaForCausalLMEagle3"],
        "model_type": "llama",
        "num_hidden_layers": 1,
        "intermediate_size": 16,
        "draft_vocab_size": 40,
        "hidden_act": "silu",
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
    }
    others = {"pad_token_id": 0, "rope_scaling": None, "pretraining_tp": 1}
    eagle = cnets.Model(type("Config", (), config | others)).eval()
    seed(eagle)
    eagle.embed_tokens = model.model.embed_tokens
    tokens = torch.randperm(61)[:40].sort().values
    eagle.d2t.copy_(tokens - torch.arange(40))
    eagle.t2d[tokens] = True
    folder = OUT / "eagle3"
    folder.mkdir()
    own = {k: v for k, v in eagle.state_dict().items() if "embed_tokens" not in k}
    save_file(own, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")

    def head(states: torch.Tensor, following: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        new = eagle(states, following)
        return eagle.lm_head(eagle.norm(new)), new

    ids = greedy(model)
    inputs = model(ids, use_cache=False, output_hidden_states=True).hidden_states
    fused = eagle.fc(torch.cat([inputs[2], inputs[8 // 2], inputs[8 - 3]], -1))
    save_guesses("eagle3", ids, fused, head, tokens)
    convert(folder, "eagle3.gguf", "--target-model-dir", str(OUT / "llama"))


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    with torch.no_grad():
        write_eagle()
        for each in FAMILIES:
            write_mtp(each)
