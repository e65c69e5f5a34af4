#!/usr/bin/env python3
"""Write the seeded models in resources/pictures, and what transformers makes of a chat with each.

Their GGUF and mmproj files come from llama.cpp's converter, and resized.json from torchvision.
Usage: picture_fixtures.py LLAMA_CPP_SOURCE [NAME...]
"""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from hybrid_fixtures import GLOBAL, LFM2, LOCAL, QWEN35
from model_fixtures import CONVERT, SIZES
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.v2 import functional

OUT = Path(__file__).resolve().parent.parent / "resources" / "pictures"
TEXT = {**SIZES, "vocab_size": 288, "max_position_embeddings": 1024, "head_dim": 16}
VISION = {"hidden_size": 32, "intermediate_size": 40, "patch_size": 4}
SIGLIP = {**VISION, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32}
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
TILES = [(line, column) for line in (1, 2, 3) for column in (1, 2, 3)]
TEMPLATE = (
    "{% for m in messages %}<turn>{{ m.role }}\n{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for p in m.content %}{{ 'MARKER' if p.type == 'image' else p.text }}"
    "{% endfor %}{% endif %}{{ '\\n' }}{% endfor %}<turn>assistant\n"
)


def picture(width: int, height: int) -> Any:
    """Waves and noise, as Sights.picture makes them."""
    y, x, c = np.meshgrid(range(height), range(width), range(3), indexing="ij")
    waves = (x * (c + 1) * 300 // width + y * (3 - c) * 200 // height) % 192
    return Image.fromarray((waves + (x * x + 7 * y * x + 31 * c + y) % 64).astype(np.uint8))


def tokenizer(specials: list[str], **named: str) -> Any:
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    pieces = ["<pad>", "<bos>", "<eos>", *letters, "ĊĊ"]
    words = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: i for i, piece in enumerate(pieces)}, [("Ċ", "Ċ")])
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = tokenizers.decoders.ByteLevel()
    words.add_special_tokens(["<pad>", "<bos>", "<eos>", "<turn>", *specials, *named.values()])
    # The converter cuts Gemma's embeddings to the tokenizer's size.
    words.add_special_tokens([f"<{i}>" for i in range(words.get_vocab_size(), TEXT["vocab_size"])])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<eos>", extra_special_tokens=named
    )


def smolvlm() -> tuple[Any, str, dict[str, Any]]:
    names = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    words = tokenizer(names + [f"<row_{r}_col_{c}>" for r, c in TILES])
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 90}, max_image_size={"longest_edge": 32}
    )
    processor = transformers.Idefics3Processor(images, words, image_seq_len=16)
    config = {
        "model_type": "idefics3",
        "text_config": {**TEXT, "model_type": "llama", "architectures": ["VLlama3ForCausalLM"]},
        "vision_config": SIGLIP,
        "scale_factor": 2,
        "pad_token_id": 0,
        "image_token_id": processor.image_token_id,
    }
    return processor, "<image>", config


def qwen(kind: str, text: dict[str, Any], taps: list[int]) -> tuple[Any, str, dict[str, Any]]:
    words = tokenizer(["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"])
    size = {"shortest_edge": 64 * 64, "longest_edge": 16384 * 64}
    images = transformers.Qwen2VLImageProcessor(size=size, patch_size=4, **HALVES)
    processor = transformers.Qwen3VLProcessor(images, words, transformers.Qwen3VLVideoProcessor())
    vision = {**VISION, "depth": 3, "num_heads": 2, "out_hidden_size": 32}
    rope = {"rope_type": "default", "rope_theta": 50, "mrope_interleaved": True}
    config = {
        "model_type": kind,
        "text_config": {**TEXT, **text, "rope_parameters": {**rope, **text["rope_parameters"]}},
        "vision_config": {
            **vision,
            "num_position_embeddings": 36,
            "deepstack_visual_indexes": taps,
        },
        "image_token_id": processor.image_token_id,
    }
    return processor, "<|vision_start|><|image_pad|><|vision_end|>", config


def gemma3() -> tuple[Any, str, dict[str, Any]]:
    words = tokenizer(
        [],
        boi_token="<start_of_image>",
        eoi_token="<end_of_image>",
        image_token="<image_soft_token>",
    )
    images = transformers.Gemma3ImageProcessor(
        size={"height": 32, "width": 32}, image_seq_length=16
    )
    text = {"num_hidden_layers": 6, "intermediate_size": 24, "head_dim": 8, "sliding_window": 24}
    config = {
        "model_type": "gemma3",
        "text_config": {**TEXT, **text, "query_pre_attn_scalar": 8},
        "vision_config": {**SIGLIP, "vision_use_head": False},
        "mm_tokens_per_image": 16,
        "image_token_index": words.image_token_id,
    }
    processor = transformers.Gemma3Processor(images, words, image_seq_length=16)
    return processor, "<start_of_image>", config


def gemma4(
    kind: str, text: dict[str, Any], vision: dict[str, Any]
) -> tuple[Any, str, dict[str, Any]]:
    named = {"boi_token": "<|image>", "eoi_token": "<image|>", "image_token": "<|image|>"}
    named |= {"boa_token": "<|audio>", "eoa_token": "<audio|>", "audio_token": "<|audio|>"}
    words = tokenizer(["<|video|>"], **named)
    name = kind.title().replace("_", "")

    def part(role: str, *parts: Any, **settings: Any) -> Any:
        return getattr(transformers, name + role)(*parts, **settings)

    images = part("ImageProcessor", patch_size=4, max_soft_tokens=70)
    processor = part(
        "Processor", part("AudioFeatureExtractor"), images, words, part("VideoProcessor")
    )
    layers = {"layer_types": [LOCAL, GLOBAL, LOCAL, GLOBAL], "num_hidden_layers": 4}
    sizes = {"intermediate_size": 24, "head_dim": 8, "global_head_dim": 16, "sliding_window": 75}
    config = {
        "model_type": kind,
        "text_config": {**TEXT, **layers, **sizes, "vocab_size_per_layer_input": 288, **text},
        "vision_config": vision,
        "audio_config": {"audio_embed_dim": 8} if "unified" in kind else None,
        "image_token_id": words.image_token_id,
    }
    return processor, "<|image|>", config


def lfm2() -> tuple[Any, str, dict[str, Any]]:
    words = tokenizer(
        [f"<|img_row_{r}_col_{c}|>" for r, c in TILES],
        image_token="<image>",
        image_start_token="<|image_start|>",
        image_end_token="<|image_end|>",
        image_thumbnail="<|img_thumbnail|>",
    )
    images = transformers.Lfm2VlImageProcessor(tile_size=64, return_row_col_info=True)
    text = {k: v for k, v in TEXT.items() if k != "head_dim"}
    config = {
        "model_type": "lfm2_vl",
        "text_config": {
            **text,
            **LFM2,
            "architectures": ["Lfm2ForCausalLM"],
            "block_multiple_of": 8,
        },
        "vision_config": {
            **SIGLIP,
            "num_hidden_layers": 3,
            "patch_size": 16,
            "num_patches": 256,
            "vision_use_head": False,
        },
        "projector_hidden_size": 40,
        "image_token_id": words.image_token_id,
    }
    return transformers.Lfm2VlProcessor(images, words), "<image>", config


QWEN3 = {"num_hidden_layers": 3, "rope_parameters": {"mrope_section": [4, 2, 2]}}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 24}
ROTATED = {"rope_parameters": {"mrope_section": [2, 1, 1], "partial_rotary_factor": 0.25}}
TWO_WAY = {"hidden_size_per_layer_input": 0, "use_bidirectional_attention": "vision"}
GEMMA4 = {**VISION, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
GEMMA4 |= {"head_dim": 16, "position_embedding_size": 48}
UNIFIED = {"patch_size": 4, "mm_embed_dim": 32, "output_proj_dims": 32, "mm_posemb_size": 24}
MODELS = {
    "smolvlm": smolvlm,
    "qwen3vl": lambda: qwen("qwen3_vl", QWEN3, [0, 1]),
    "qwen3vlmoe": lambda: qwen("qwen3_vl_moe", {**QWEN3, **EXPERTS}, [1]),
    "qwen35": lambda: qwen("qwen3_5", {**QWEN35, **ROTATED}, []),
    "gemma3": gemma3,
    "gemma4": lambda: gemma4("gemma4", TWO_WAY, {**GEMMA4, "standardize": True}),
    "gemma4-clipped": lambda: gemma4(
        "gemma4",
        {"hidden_size_per_layer_input": 16, "num_kv_shared_layers": 2},
        {**GEMMA4, "use_clipped_linears": True},
    ),
    "gemma4-unified": lambda: gemma4("gemma4_unified", TWO_WAY, UNIFIED),
    "lfm2vl": lfm2,
}


def seeded(settings: dict[str, Any]) -> Any:
    torch.manual_seed(1)
    kind = settings.pop("model_type")
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModelForImageTextToText.from_config(
        config, attn_implementation="eager"
    )
    for name, weight in model.state_dict().items():
        owner = type(model.get_submodule(name.rpartition(".")[0])).__name__
        is_gain = "Norm" in owner and name.endswith("weight") or name.endswith(("scalar", "scale"))
        centre = is_gain and owner not in ("Gemma3RMSNorm", "Qwen3_5RMSNorm")
        values = torch.randn_like(weight) * (0.05 if weight.shape[-1:] > (200,) else 0.2) + centre
        if name.endswith(("_min", "_max")):
            values += 1.5 if name.endswith("_max") else -1.5
        weight.copy_((values - 2 * name.endswith("A_log")).bfloat16().half())
    return model.eval()


def answer(model: Any, processor: Any, sizes: list[tuple[int, int]]) -> dict[str, Any]:
    first, second = ({"type": "image", "image": picture(*size)} for size in sizes)

    def text(words: str) -> dict[str, str]:
        return {"type": "text", "text": words}

    messages = [
        {"role": "user", "content": [first, text("What is this?")]},
        {"role": "assistant", "content": [text("Waves.")]},
        {"role": "user", "content": [text("And "), second, text(" too?")]},
    ]
    inputs = processor.apply_chat_template(
        messages, tokenize=True, return_dict=True, return_tensors="pt"
    )
    # Only with this cache does the unified Gemma get the makers' mask, as the others always do.
    is_unified = "unified" in model.config.model_type
    made = model.generate(
        cache_implementation="static" if is_unified else None,
        **inputs,
        max_new_tokens=6,
        do_sample=False,
        eos_token_id=None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    best = torch.cat(made.logits).log_softmax(-1).topk(8)
    return {
        "sizes": sizes,
        "prompt": inputs["input_ids"][0].tolist(),
        "likeliest": best.indices.tolist(),
        "logs": best.values.double().round(decimals=5).tolist(),
    }


def convert(folder: Path) -> None:
    for name, options in ((folder.name, []), (f"mmproj-{folder.name}", ["--mmproj"])):
        options += ["--outtype", "f16", "--outfile", str(OUT / f"{name}.gguf")]
        options += ["--no-mtp"] if name == "qwen35" else []
        command = [sys.executable, "-c", CONVERT, sys.argv[1], str(folder), *options]
        subprocess.run(command, check=True)


def write(name: str) -> None:
    processor, marker, settings = MODELS[name]()
    processor.chat_template = TEMPLATE.replace("MARKER", marker)
    model = seeded(settings)
    expected = answer(model, processor, [(900, 600) if name == "lfm2vl" else (90, 60), (37, 61)])
    (OUT / f"{name}.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    folder = OUT / name
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    processor.image_processor.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    tensors = load_file(folder / "model.safetensors")
    if name == "qwen3vlmoe":
        # The published files have a row for each input.
        live = model.state_dict()
        tensors |= {k: v.transpose(1, 2).contiguous() for k, v in live.items() if ".experts." in k}
    if name in ("gemma3", "lfm2vl"):
        # The published files have one more level in their names.
        tensors = {k.replace("tower.", "tower.vision_model."): v for k, v in tensors.items()}
    save_file(tensors, folder / "model.safetensors")
    # The converter's own arithmetic would round in F16.
    convert(folder)
    save_file({k: v.half() for k, v in tensors.items()}, folder / "model.safetensors")
    # Published models have either file of settings.
    is_old = name in ("smolvlm", "qwen3vl", "gemma3")
    (folder / ("processor_config.json" if is_old else "preprocessor_config.json")).unlink()


def resized() -> None:
    cases = []
    for method in ("lanczos", "bilinear", "bicubic"):
        for sizes in ((90, 60, 200, 133), (301, 203, 32, 32), (37, 61, 37, 20), (1, 9, 8, 8)):
            pixels = functional.resize(
                functional.pil_to_tensor(picture(*sizes[:2])),
                [sizes[3], sizes[2]],
                functional.InterpolationMode(method),
            )
            digest = hashlib.sha256(pixels.permute(1, 2, 0).contiguous().numpy()).hexdigest()
            cases.append({"filter": method, "sizes": sizes, "sha256": digest})
    (OUT / "resized.json").write_text(json.dumps({"cases": cases}) + "\n")


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    with torch.no_grad():
        resized()
        for each in sys.argv[2:] or MODELS:
            write(each)
