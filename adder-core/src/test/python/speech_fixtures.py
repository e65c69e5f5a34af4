"""Writes a seeded Whisper, and what transformers makes of a synthetic sound with it.

Usage: speech_fixtures.py WHISPER_CPP WHISPER, two checkouts that whisper.cpp's converter needs.
Its windows last four seconds, and its vocabulary is the bytes and then Whisper's control tokens.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

OUT = Path(__file__).resolve().parents[1] / "resources/speech"
ROWS, END, START = 200, 256, 257
TRANSCRIBE, NO_TIMESTAMPS = START + 101, START + 105
VOCABULARY = NO_TIMESTAMPS + ROWS + 2


def chirps() -> np.ndarray:
    """Three seconds, as Sounds.java makes them."""
    t = np.arange(48_000) / 16_000
    swell = np.sin(5 * t) ** 2
    return (0.3 * swell * np.sin(700 * t + 6000 * t * t) + 0.05 * np.sin(9000 * t)).astype("f")


def seeded() -> tf.WhisperForConditionalGeneration:
    torch.manual_seed(1)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 128}
    config = tf.WhisperConfig(
        vocab_size=VOCABULARY,
        num_mel_bins=128,
        d_model=32,
        max_source_positions=ROWS,
        max_target_positions=96,
        decoder_start_token_id=START,
        begin_suppress_tokens=None,
        **{f"{name}_token_id": END for name in ("pad", "bos", "eos")},
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
    )
    model = tf.WhisperForConditionalGeneration(config).eval()
    for name, weight in model.named_parameters():
        spread = 0.05 if "conv" in name else 0.2
        weight.data = (spread * torch.randn_like(weight) + ("norm.weight" in name)).half().float()
    model.generation_config = tf.GenerationConfig(
        decoder_start_token_id=START,
        eos_token_id=END,
        pad_token_id=END,
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": START + 1 + i for i, code in enumerate(list(LANGUAGES)[:99])},
        task_to_id={"transcribe": TRANSCRIBE},
        no_timestamps_token_id=NO_TIMESTAMPS,
        max_initial_timestamp_index=50,
        suppress_tokens=[1, 2, *range(START, NO_TIMESTAMPS)],
    )
    return model


def write_tokenizer(folder: Path) -> dict[str, int]:
    pieces = {piece: i for i, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(pieces, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return pieces


def write_ggml(folder: Path, pieces: dict[str, int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(folder, Path(name) / "model"))
        (copy / "vocab.json").write_text(json.dumps(pieces))
        (copy / "added_tokens.json").write_text("{}")
        config = json.loads((copy / "config.json").read_text())
        (copy / "config.json").write_text(json.dumps({**config, "max_length": 96}))
        converter = Path(sys.argv[1]) / "models/convert-h5-to-ggml.py"
        subprocess.run([sys.executable, converter, copy, sys.argv[2], name], check=True)
        shutil.copy(Path(name) / "ggml-model.bin", OUT / "whisper.bin")


@torch.no_grad()
def main() -> None:
    model, folder = seeded(), OUT / "whisper"
    model.save_pretrained(folder)
    write_ggml(folder, write_tokenizer(folder))
    extractor = tf.WhisperFeatureExtractor(feature_size=128, chunk_length=4)
    features = extractor(chirps(), sampling_rate=16_000, return_tensors="pt").input_features
    tokens = model.generate(
        features,
        language="de",
        task="transcribe",
        return_timestamps=True,
        max_new_tokens=48,
        force_unique_generate_call=True,
    )
    logits = model(features, decoder_input_ids=tokens[:, :12]).logits[0]
    logits.numpy().astype("<f4").tofile(OUT / "whisper.logits")
    language = model.detect_language(features).item()
    (OUT / "whisper.json").write_text(
        json.dumps({"tokens": tokens[0].tolist(), "language": language}) + "\n"
    )


if __name__ == "__main__":
    main()
