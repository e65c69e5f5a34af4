"""Write GGUF files that have real models' shapes and seeded weights. Needs the gguf package."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Kind = gguf.GGMLQuantizationType
RANDOM = np.random.default_rng(1)
POOL_BLOCKS = 24_000_000


@cache
def pool(kind: Kind, scale: float) -> np.ndarray:
    codes = RANDOM.integers(1, 16, (2, 1 << 20, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    blocks = codes[0] | codes[1] << 4
    if kind == Kind.MXFP4:
        blocks[:, 0] = 128 + round(np.log2(scale))
    else:
        blocks[:, :2] = np.frombuffer(np.float16(scale).tobytes(), np.uint8)
    return np.resize(blocks, (POOL_BLOCKS, blocks.shape[1]))


def router(experts: int, hidden: int, skew: float = 0) -> np.ndarray:
    """The longer an expert's row is, the more often it is among the best."""
    lengths = RANDOM.permutation(np.arange(1, experts + 1)) ** -float(skew)
    return (0.02 * RANDOM.standard_normal((experts, hidden)) * lengths[:, None]).astype(np.float32)


class Model:
    """A file's keys and tensors, as they are gathered."""

    def __init__(self, architecture: str, layers: int, hidden: int, vocabulary: int) -> None:
        self.architecture, self.hidden, self.prefix = architecture, hidden, ""
        self.keys: dict[str, Any] = {"block_count": layers, "embedding_length": hidden}
        self.keys |= {"context_length": 32768, "vocab_size": vocabulary}
        self.keys |= {"attention.layer_norm_rms_epsilon": 1e-6}
        self.tensors: dict[str, tuple[np.ndarray, Kind | None]] = {}
        gemma = architecture.startswith("gemma")
        # Large embeddings keep routing a matter of the token, which seeded layers would wash out.
        self.matrix("token_embd", vocabulary, hidden, scale=0.01 if gemma else 1)
        self.norms("token_embd_norm" if architecture == "lfm2moe" else "output_norm")
        if not gemma and architecture != "lfm2moe":
            self.matrix("output", vocabulary, hidden)

    def layers(self) -> Any:
        for layer in range(self.keys["block_count"]):
            self.prefix = f"blk.{layer}."
            yield layer

    def matrix(self, name: str, *shape: int, kind: Kind = Kind.Q4_0, scale: float = 0.002) -> None:
        count, blocks = np.prod(shape) // 32, pool(kind, scale)
        start = RANDOM.integers(len(blocks) - count)
        data = blocks[start : start + count].reshape(*shape[:-1], -1)
        self.tensors[f"{self.prefix}{name}.weight"] = data, kind

    def floats(self, name: str, *shape: int, centre: float = 0) -> None:
        values = centre + RANDOM.uniform(-0.2, 0.2, shape)
        self.tensors[self.prefix + name] = values.astype(np.float32), None

    def norms(self, *names: str, width: int = 0, centre: float = 1) -> None:
        for name in names:
            self.floats(f"{name}.weight", width or self.hidden, centre=centre)

    def heads(self, queries: int, keys: int | list[int], size: int) -> None:
        self.keys |= {"attention.head_count": queries, "attention.head_count_kv": keys}
        self.keys |= {"attention.key_length": size, "attention.value_length": size}

    def attention(
        self, queries: int, keys: int, size: int, norm: float = 1, parts: int = 1
    ) -> None:
        self.matrix("attn_q", parts * queries * size, self.hidden)
        self.matrix("attn_k", keys * size, self.hidden)
        self.matrix("attn_v", keys * size, self.hidden)
        self.matrix("attn_output", self.hidden, queries * size)
        if norm:
            self.norms("attn_q_norm", "attn_k_norm", width=size, centre=norm)

    def feed_forward(self, inner: int, *stack: int, suffix: str = "", **options: Any) -> None:
        self.keys.setdefault("feed_forward_length", inner)
        self.matrix(f"ffn_gate{suffix}", *stack, inner, self.hidden, **options)
        self.matrix(f"ffn_up{suffix}", *stack, inner, self.hidden, **options)
        self.matrix(f"ffn_down{suffix}", *stack, self.hidden, inner, **options)

    def mixture(self, experts: int, used: int, inner: int, **options: Any) -> None:
        self.keys |= {"expert_count": experts, "expert_used_count": used}
        self.keys |= {"expert_feed_forward_length": inner}
        self.tensors[f"{self.prefix}ffn_gate_inp.weight"] = router(experts, self.hidden), None
        self.feed_forward(inner, experts, suffix="_exps", **options)

    def write_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("none")

    def write(self, file: Path) -> None:
        writer = gguf.GGUFWriter(temporary := file.with_suffix(".tmp"), self.architecture)
        adders = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}
        for key, value in self.keys.items():
            adders[type(value)](f"{self.architecture}.{key}", value)
        self.write_tokenizer(writer)
        for name, (data, kind) in self.tensors.items():
            writer.add_tensor(name, data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        temporary.rename(file)


def qwen3(layers: int = 48) -> Model:
    model = Model("qwen3moe", layers, 2048, 151936)
    model.heads(32, 4, 128)
    for _ in model.layers():
        model.norms("attn_norm", "ffn_norm")
        model.attention(32, 4, 128)
        model.mixture(128, 8, 768)
    return model


def mixtral(layers: int = 32) -> Model:
    model = Model("llama", layers, 4096, 32000)
    model.heads(32, 8, 128)
    for _ in model.layers():
        model.norms("attn_norm", "ffn_norm")
        model.attention(32, 8, 128, norm=0)
        model.mixture(8, 2, 14336)
    return model


def gpt_oss(layers: int = 24) -> Model:
    model = Model("gpt-oss", layers, 2880, 201088)
    model.heads(64, 8, 64)
    model.keys["attention.sliding_window"] = 128
    for _ in model.layers():
        model.norms("attn_norm", "post_attention_norm")
        model.attention(64, 8, 64, norm=0)
        model.mixture(32, 4, 2880, kind=Kind.MXFP4)
        model.floats("attn_sinks.weight", 64)
        model.floats("ffn_gate_inp.bias", 32)
        for part, width in {"q": 4096, "k": 512, "v": 512, "output": 2880}.items():
            model.floats(f"attn_{part}.bias", width)
        for part in ("gate", "up", "down"):
            model.floats(f"ffn_{part}_exps.bias", 32, 2880)
    return model


def lfm2(layers: int = 24) -> Model:
    model = Model("lfm2moe", layers, 2048, 65536)
    model.heads(32, [8 * (layer % 4 == 2) for layer in range(layers)], 64)
    model.keys |= {"shortconv.l_cache": 3, "leading_dense_block_count": 2, "expert_gating_func": 2}
    for layer in model.layers():
        model.norms("attn_norm", "ffn_norm")
        if layer % 4 == 2:
            model.attention(32, 8, 64)
        else:
            model.floats("shortconv.conv.weight", 2048, 3)
            model.matrix("shortconv.in_proj", 3 * 2048, 2048)
            model.matrix("shortconv.out_proj", 2048, 2048)
        if layer < 2:
            model.feed_forward(7168)
        else:
            model.mixture(32, 4, 1792)
            model.floats("exp_probs_b.bias", 32)
    return model


def qwen35(layers: int = 40) -> Model:
    model = Model("qwen35moe", layers, 2048, 248320)
    model.heads(16, 2, 256)
    model.keys |= {"ssm.conv_kernel": 4, "ssm.state_size": 128, "ssm.group_count": 16}
    model.keys |= {"ssm.time_step_rank": 32, "ssm.inner_size": 4096, "rope.dimension_count": 64}
    model.keys |= {"rope.dimension_sections": [11, 11, 10, 0]}
    model.keys |= {"expert_shared_feed_forward_length": 512}
    for layer in model.layers():
        model.norms("attn_norm", "post_attention_norm")
        if layer % 4 == 3:
            model.attention(16, 2, 256, parts=2)
        else:
            widths = {"attn_qkv": 8192, "attn_gate": 4096, "ssm_alpha": 32, "ssm_beta": 32}
            for name, width in widths.items():
                model.matrix(name, width, 2048)
            model.floats("ssm_a", 32, centre=-0.3)
            model.floats("ssm_dt.bias", 32)
            model.floats("ssm_conv1d.weight", 8192, 4)
            model.norms("ssm_norm", width=128)
            model.matrix("ssm_out", 2048, 4096)
        model.mixture(256, 8, 512)
        model.feed_forward(512, suffix="_shexp")
        model.floats("ffn_gate_inp_shexp.weight", 2048)
    return model


def gemma3(layers: int = 34) -> Model:
    model = Model("gemma3", layers, 2560, 262208)
    model.heads(8, 4, 256)
    model.keys["attention.sliding_window"] = 1024
    for _ in model.layers():
        model.norms("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
        model.attention(8, 4, 256)
        model.feed_forward(10240)
    return model


def gemma4(layers: int = 30) -> Model:
    model = Model("gemma4", layers, 2816, 262144)
    slides = [layer % 6 < 5 for layer in range(layers)]
    model.heads(16, [8 if local else 2 for local in slides], 512)
    model.keys |= {"attention.sliding_window": 1024, "attention.sliding_window_pattern": slides}
    model.keys |= {"attention.key_length_swa": 256, "attention.value_length_swa": 256}
    model.keys |= {"embedding_length_per_layer_input": 0, "final_logit_softcapping": 30.0}
    model.floats("rope_freqs.weight", 256, centre=1)
    for layer in model.layers():
        model.norms("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
        model.norms("post_ffw_norm_1", "pre_ffw_norm_2")
        # At full weight, one close choice of experts changes every later one, on any device.
        model.norms("post_ffw_norm_2", centre=0)
        model.attention(16, *((8, 256) if slides[layer] else (2, 512)), norm=0.25)
        model.feed_forward(2112)
        model.mixture(128, 8, 704)
        model.floats("ffn_gate_inp.scale", 2816, centre=50)
        model.floats("ffn_down_exps.scale", 128, centre=1)
    return model


SHAPES: dict[str, Callable[..., Model]] = {
    "Qwen3-30B-A3B": qwen3,
    "Mixtral-8x7B": mixtral,
    "gpt-oss-20b": gpt_oss,
    "LFM2-8B-A1B": lfm2,
    "Qwen3.5-35B-A3B": qwen35,
    "Gemma-3-4B": gemma3,
    "Gemma-4-26B-A4B": gemma4,
}
