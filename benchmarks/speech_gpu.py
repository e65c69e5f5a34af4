#!/usr/bin/env python3
"""Time Whisper in bulk on a GPU beside transformers' batched pipeline, in turns, both in F16.

The model has large-v3-turbo's shape and seeded weights, whose positions are made to dictate one
text. Both programs thus draw the same 100 tokens for each clip of 30 seconds, which is checked.
The exit status is 1 if the target for an H100 is missed.
"""

import argparse
import string
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from retrieval import HERE, compare, java, timed
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

TARGET = 3
BATCH_SIZES = (24, 64)
END, START, TRANSCRIBE, NO_TIMESTAMPS, VOCABULARY = 50257, 50258, 50360, 50364, 51866
CONTROLS = ["endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe"]
CONTROLS += ["startoflm", "startofprev", "nospeech", "notimestamps"]


def write_tokenizer(folder: Path) -> tf.WhisperTokenizer:
    letters = string.ascii_letters
    merges = [(a, b) for a in letters for b in letters]
    merges += [(a + b, c) for a, b in merges for c in letters]
    pieces = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = merges[: END - len(pieces)]
    pieces += ["".join(pair) for pair in merges]
    made = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens([f"<|{name}|>" for name in CONTROLS])
    made.add_tokens([f"<|{step / 50:.2f}|>" for step in range(1501)])
    made.save(str(folder / "tokenizer.json"))
    return tf.WhisperTokenizer.from_pretrained(folder, pad_token="<|endoftext|>")


@torch.no_grad()
def seeded(text: list[int], layers: int, device: str) -> tf.WhisperForConditionalGeneration:
    sizes = {"attention_heads": 20, "ffn_dim": 5120}
    ends = {f"{name}_token_id": END for name in ("pad", "bos", "eos")}
    config = tf.WhisperConfig(
        vocab_size=VOCABULARY,
        num_mel_bins=128,
        d_model=1280,
        encoder_layers=layers,
        decoder_layers=4,
        decoder_start_token_id=START,
        begin_suppress_tokens=None,
        **ends,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
    )
    with torch.device(device):
        model = tf.WhisperForConditionalGeneration(config).eval()
    decoder = model.model.decoder
    decoder.embed_tokens.weight.normal_(0, 0.02)
    script = [START + 1, TRANSCRIBE, NO_TIMESTAMPS + 1, *text, NO_TIMESTAMPS + 1500, END]
    decoder.embed_positions.weight[: len(script)] = 500 * decoder.embed_tokens.weight[script]
    model.generation_config = tf.GenerationConfig(
        decoder_start_token_id=START,
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": START + 1 + i for i, code in enumerate(LANGUAGES)},
        task_to_id={"transcribe": TRANSCRIBE},
        no_timestamps_token_id=NO_TIMESTAMPS,
        max_initial_timestamp_index=50,
        alignment_heads=[[2, 4], [2, 11], [3, 3], [3, 6], [3, 11], [3, 14]],
        max_length=448,
        **ends,
    )
    return model.half()


def race(args: argparse.Namespace, folder: Path) -> bool:
    torch.manual_seed(1)
    tokens = torch.randint(3000, END, (97,)).tolist()
    tokenizer = write_tokenizer(folder)
    text = tokenizer.decode(tokens)
    model = seeded(tokens, args.layers, args.peer_device)
    model.save_pretrained(folder)
    time = np.arange(480_000) / 16_000
    clip = (0.3 * np.sin(5 * time) ** 2 * np.sin(700 * time + 90 * time**2)).astype("<f4")
    clip.tofile(folder / "samples")
    pipeline = tf.pipeline(
        "automatic-speech-recognition",
        model=model,
        tokenizer=tokenizer,
        feature_extractor=tf.WhisperFeatureExtractor(feature_size=128),
        device=args.peer_device,
    )

    def transcribe(size: int, count: int = args.clips) -> None:
        options = {"language": "en", "task": "transcribe", "num_beams": 1, "max_new_tokens": 128}
        done = pipeline(
            [clip] * count, batch_size=size, return_timestamps=True, generate_kwargs=options
        )
        assert all(each["text"] == text for each in done), done[0]

    work = [folder, args.device, folder / "samples", args.clips, text]
    adder = java(args.adder, "SpeechBench.java", *work)
    transcribe(2, 2)
    best = min(
        BATCH_SIZES,
        key=lambda size: timed(lambda: transcribe(size, min(size, args.clips)))() / size,
    )
    print(f"transformers takes batches of {best}", file=sys.stderr)
    peer = timed(lambda: transcribe(best))
    return compare("large-v3-turbo", args.clips, peer, lambda: adder("go"), TARGET, args.rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=192)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int, default=32, help="the encoder's")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peer-device", default="cuda")
    parser.add_argument(
        "--adder", metavar="CLASSPATH", default=HERE.parent / "adder-cli/target/adder.jar"
    )
    args = parser.parse_args()
    tf.logging.set_verbosity_error()
    print("| Shape | Peer, clips/s | Adder | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        return int(not race(args, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
