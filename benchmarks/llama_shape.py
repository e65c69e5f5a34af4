"""Write GGUF files of seeded weights of any type, shaped as Llama-3.2-1B or Llama-3.1-8B."""

import random
import string
from functools import cache, lru_cache
from typing import Any

import gguf
import numpy as np
from shapes import RANDOM, Kind, Model

# Where a block's F16 scale is, and its largest code times its largest sub-scale.
SCALES = {
    "Q4_0": (0, 8),
    "Q4_1": (0, 15),
    "Q5_0": (0, 16),
    "Q5_1": (0, 31),
    "Q8_0": (0, 127),
    "Q2_K": (80, 45),
    "Q3_K": (108, 128),
    "Q4_K": (0, 945),
    "Q5_K": (0, 1953),
    "Q6_K": (208, 4096),
    "IQ4_NL": (0, 127),
    "IQ4_XS": (0, 4064),
    "TQ2_0": (64, 2),
    "IQ1_S": (0, 17),
    "IQ1_M": (48, 17),
    "IQ2_XXS": (0, 167),
    "IQ2_XS": (0, 167),
    "IQ2_S": (0, 167),
    "IQ3_XXS": (0, 480),
    "IQ3_S": (0, 465),
}
# The F16 after the scale, in scales, that centres the weights.
CENTRES = {"Q4_1": -7.5, "Q5_1": -15.5, "Q2_K": 1.5, "Q4_K": 7.5, "Q5_K": 15.5}
TYPES = ["F32", "F16", "BF16", *SCALES, "MXFP4"]
LARGEST = 0.04
BLOCKS = 100_003
MOST_WEIGHTS = 128256 * 4096


@cache
def blocks(name: str) -> np.ndarray:
    if name in ("F32", "F16", "BF16"):
        values = RANDOM.uniform(-LARGEST, LARGEST, (BLOCKS, 1)).astype(np.float32)
        return gguf.quantize(values, Kind[name]).view(np.uint8)
    data = RANDOM.integers(0, 256, (BLOCKS, gguf.GGML_QUANT_SIZES[Kind[name]][1]), np.uint8)
    if name == "MXFP4":
        data[:, 0] = 120
        return data
    at, largest = SCALES[name]
    factors = [1, CENTRES[name]] if name in CENTRES else [1]
    halves = (np.array(factors) * LARGEST / largest).astype(np.float16).view(np.uint8)
    if name == "IQ1_M":
        # Its scale lies in the top nibbles of four words.
        nibbles = (halves[:, None] << np.array([4, 0], np.uint8) & 0xF0).ravel()
        data[:, at + 1 :: 2] = data[:, at + 1 :: 2] & 15 | nibbles
    else:
        data[:, at : at + len(halves)] = halves
    return data


@lru_cache(2)
def repeated(name: str) -> np.ndarray:
    count = MOST_WEIGHTS // gguf.GGML_QUANT_SIZES[Kind[name]][0]
    return np.tile(blocks(name).ravel(), count // BLOCKS + 2)


def seeded_words(count: int) -> list[str]:
    """Three control tokens, the bytes, and words of up to twelve letters or, seldom, other signs."""
    draw = random.Random(1)
    words = dict.fromkeys(["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256))])
    while len(words) < count:
        signs = string.ascii_lowercase if draw.random() < 0.9 else string.printable[:94]
        length = round(draw.triangular(1, 12, 5))
        words[draw.choice(["", "\u2581"]) + "".join(draw.choices(signs, k=length))] = None
    return list(words)


class Llama(Model):
    """Q4_0 and Q4_K_M are mixed with Q6_K as llama-quantize mixes them. A `part` of 4 has a
    quarter of the layers and of the vocabulary."""

    def __init__(self, name: str, part: int = 1, large: bool = False) -> None:
        layers, hidden, inner = (32, 4096, 14336) if large else (16, 2048, 8192)
        self.name, self.layer, self.depth = name, 0, layers // part
        self.head = "output" if large else "token_embd"
        super().__init__("llama", self.depth, hidden, 128256 // part)
        if not large:
            del self.tensors["output.weight"]
        self.heads(32, 8, hidden // 32)

        for self.layer in self.layers():  # noqa: B020
            self.norms("attn_norm", "ffn_norm")
            self.attention(32, 8, hidden // 32, norm=0)
            self.feed_forward(inner)

    def write_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        words = seeded_words(self.keys["vocab_size"])
        kind = gguf.TokenType
        kinds = [kind.UNKNOWN, kind.CONTROL, kind.CONTROL, *[kind.BYTE] * 256]
        writer.add_tokenizer_model("llama")
        writer.add_token_list(words)
        writer.add_token_scores([0.0] * len(words))
        writer.add_token_types(kinds + [kind.NORMAL] * (len(words) - len(kinds)))

    def type_of(self, matrix: str) -> str:
        if matrix == self.head and self.name in ("Q4_0", "Q4_K_M"):
            return "Q6_K"
        eighth = self.depth // 8
        favoured = not eighth <= self.layer < 7 * self.depth // 8 or (self.layer - eighth) % 3 == 2
        if self.name == "Q4_K_M":
            return "Q6_K" if favoured and matrix in ("attn_v", "ffn_down") else "Q4_K"
        return self.name

    def matrix(self, name: str, *shape: int, **_: Any) -> None:
        kind = Kind[self.type_of(name)]
        # Matrices are views of one pool, which starts again after a prime number of blocks.
        size = gguf.quant_shape_to_byte_shape(shape, kind)
        start = RANDOM.integers(BLOCKS) * blocks(kind.name).shape[1]
        data = repeated(kind.name)[start : start + np.prod(size)].reshape(size)

        self.tensors[f"{self.prefix}{name}.weight"] = data, kind
