#!/usr/bin/env python3
"""Write the Llama-3.1-8B shape as FP8 checkpoints are published, with seeded weights: FOLDER [LAYERS]

Each projection is 8-bit floats with a scale for each row; the embedding and the head are BF16.
"""

import json
import math
import struct
import sys
from pathlib import Path

import numpy as np
from llama_shape import RANDOM, repeated, seeded_words

HIDDEN, INNER, KEYS, VOCABULARY = 4096, 14336, 1024, 128256
PROJECTIONS = {
    "self_attn.q": (HIDDEN, HIDDEN),
    "self_attn.k": (KEYS, HIDDEN),
    "self_attn.v": (KEYS, HIDDEN),
    "self_attn.o": (HIDDEN, HIDDEN),
    "mlp.gate": (INNER, HIDDEN),
    "mlp.up": (INNER, HIDDEN),
    "mlp.down": (HIDDEN, INNER),
}


def tensors(layers: int) -> dict[str, tuple[str, tuple[int, ...], np.ndarray]]:
    table = "BF16", (VOCABULARY, HIDDEN), repeated("BF16")[: 2 * VOCABULARY * HIDDEN]
    norm = "F32", (HIDDEN,), np.ones(HIDDEN, np.float32)
    found = {"model.embed_tokens.weight": table, "lm_head.weight": table, "model.norm.weight": norm}
    size = 2 * INNER * HIDDEN
    codes = RANDOM.integers(0x58, 0x7F, size, np.uint8) | RANDOM.integers(0, 2, size, np.uint8) << 7
    for layer in (f"model.layers.{index}." for index in range(layers)):
        found |= {f"{layer}{name}_layernorm.weight": norm for name in ("input", "post_attention")}
        for name, shape in PROJECTIONS.items():
            start = RANDOM.integers(size // 2)
            found[f"{layer}{name}_proj.weight"] = (
                "F8_E4M3",
                shape,
                codes[start : start + math.prod(shape)],
            )
            found[f"{layer}{name}_proj.weight_scale"] = (
                "F32",
                (shape[0], 1),
                np.full(shape[0], 1e-4, np.float32),
            )
    return found


def write(folder: Path, layers: int = 32) -> None:
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": "llama",
        "hidden_size": HIDDEN,
        "intermediate_size": INNER,
        "num_hidden_layers": layers,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 32768,
    }
    (folder / "config.json").write_text(json.dumps(config))
    words = {word: index for index, word in enumerate(seeded_words(VOCABULARY))}
    tokenizer = {"model": {"type": "BPE", "vocab": words, "merges": [], "byte_fallback": True}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    every, header, end = tensors(layers), {}, 0
    for name, (kind, shape, data) in every.items():
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": [end, end + data.nbytes]}
        end += data.nbytes
    text = json.dumps(header).encode()
    with (part := folder / "model.part").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(data.data for _, _, data in every.values())
    part.rename(folder / "model.safetensors")


if __name__ == "__main__":
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
