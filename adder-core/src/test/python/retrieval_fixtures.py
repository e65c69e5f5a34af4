#!/usr/bin/env python3
"""Write seeded embedding models and rerankers, and what sentence-transformers computes with them.

GGUF files come from llama.cpp's converter. Usage: retrieval_fixtures.py LLAMA_CPP_SOURCE
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
import tokenizers
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sentencepiece import sentencepiece_model_pb2
from tokenizers import normalizers, pre_tokenizers, processors, trainers

RESOURCES = Path(__file__).resolve().parent.parent / "resources"
OUT = RESOURCES / "retrieval"
PROSE = RESOURCES.parents[1] / "main/resources/dev/adder/quantise/calibration.txt"
CORPUS = [line for line in PROSE.read_text().splitlines() if line.isascii()] + ["yes", "no"] * 300
QUERY = "When does the shop open?"
TEXTS = [
    "The shop opens at nine.",
    "",
    "\uff21 \ufb01ne cafe\u0301,  \u597d\u5403!",
    "Rivers rise in spring and fall in autumn, as the snow melts or the rain stops. " * 12,
]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 202,
}
DECODER = {"num_key_value_heads": 1, "head_dim": 16, "tie_word_embeddings": True}
MODERN = {"num_hidden_layers": 4, "local_attention": 20, "global_attn_every_n_layers": 3}
PROMPTS = {"query": "search query: ", "document": "search document: "}
# Full-width A, a ligature, a combining accent and a tab.
RULES = "FF21\t41\nFB01\t66 69\n65 301\tE9\n9\t20\n"
JUDGE = (
    "<|im_start|>{{ messages[0].content }}<|im_end|>"
    "{% for each in messages if each.role in ['query', 'document'] %}"
    "<{{ each.role }}>: {{ each.content }}\n{% endfor %}<|im_start|>"
)
# The converter knows a tokenizer's way to split text only by the hash of a published one.
CONVERT = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
import conversion.base
conversion.base.TextModel.get_vocab_base_pre = lambda *_: "gpt-2"
runpy.run_path(sys.path[0] + "/convert_hf_to_gguf.py", run_name="__main__")
"""


def framed(tokenizer: Any, single: str, pair: str, **named: str) -> Any:
    ids = [(token, tokenizer.token_to_id(token)) for token in set(named.values())]
    tokenizer.post_processor = processors.TemplateProcessing(single, pair, ids)
    inputs = ["input_ids", "attention_mask"] + ["token_type_ids"] * ("$B:1" in pair)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_max_length=200, model_input_names=inputs, **named
    )


def word_pieces() -> Any:
    named = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "pad", "cls", "sep")}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(vocab_size=200, special_tokens=list(named.values()))
    tokenizer.train_from_iterator(CORPUS, trainer)
    return framed(tokenizer, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", **named)


def unigram() -> tuple[Any, bytes]:
    """As XLM-R's, whose ids are SentencePiece's moved up by one."""
    file, model = io.BytesIO(), sentencepiece_model_pb2.ModelProto()
    with tempfile.NamedTemporaryFile("w") as rules:
        print(RULES, end="", file=rules, flush=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*CORPUS, *["café"] * 50]),
            model_writer=file,
            vocab_size=200,
            normalization_rule_tsv=rules.name,
            minloglevel=2,
        )
    model.ParseFromString(file.getvalue())
    pieces = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces += [(each.piece, each.score) for each in model.pieces[3:]] + [("<mask>", 0.0)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=3))
    tokenizer.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    named = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    return framed(tokenizer, "<s> $A </s>", "<s> $A </s> </s> $B </s>", **named), file.getvalue()


def byte_pairs(single: str, pair: str) -> Any:
    special = ["<bos>", "<pad>", "<eos>", "<|im_start|>", "<|im_end|>"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=320, special_tokens=special, initial_alphabet=alphabet)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return framed(tokenizer, single, pair, bos_token="<bos>", pad_token="<pad>", eos_token="<eos>")


def seed(module: Any, centre: float = 1) -> Any:
    torch.manual_seed(1)
    for name, weight in module.named_parameters():
        is_norm = weight.dim() == 1 and name.endswith("weight")
        weight.copy_((torch.randn_like(weight) * 0.2 + is_norm * centre).bfloat16())
    return module


def save(folder: Path, auto: Any, kind: str, tokenizer: Any, **settings: Any) -> str:
    ids = {f"{name}_token_id": tokenizer.eos_token_id for name in ("bos", "eos", "cls", "sep")}
    if tokenizer.bos_token:
        ids |= {"bos_token_id": tokenizer.bos_token_id, "cls_token_id": tokenizer.bos_token_id}
    sizes = {**SIZES, **ids, "vocab_size": len(tokenizer), "pad_token_id": 1, **settings}
    model = auto.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    seed(model, centre=0 if "gemma" in kind else 1).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def embedder(
    name: str,
    kind: str,
    tokenizer: Any,
    after: list[Any],
    prompts: Any = None,
    default: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    first = modules.Transformer(
        save(OUT / name, transformers.AutoModel, kind, tokenizer, **settings), max_seq_length=180
    )
    stages = [first, *map(seed, after)]
    with tempfile.TemporaryDirectory() as folder:
        SentenceTransformer(modules=stages, prompts=prompts, default_prompt_name=default).save(
            folder, create_model_card=False
        )
        shutil.rmtree(OUT / name)
        shutil.copytree(folder, OUT / name)
    model = SentenceTransformer(str(OUT / name))
    ways = {"plain": model.encode, "query": model.encode_query, "document": model.encode_document}
    return {way: encode(TEXTS, normalize_embeddings=True).tolist() for way, encode in ways.items()}


def logits(model: Any) -> dict[str, Any]:
    pairs = [(QUERY, text) for text in TEXTS[:3]]
    return {"logits": model.predict(pairs, activation_fn=torch.nn.Identity()).tolist()}


def reranker(name: str, kind: str, tokenizer: Any, **settings: Any) -> dict[str, Any]:
    auto = transformers.AutoModelForSequenceClassification
    return logits(CrossEncoder(save(OUT / name, auto, kind, tokenizer, num_labels=1, **settings)))


def judges(tokenizer: Any) -> dict[str, Any]:
    """Qwen3-Reranker as first published, scored as its card says; and with a template of its own."""
    tokenizer.model_max_length = 512
    folder = save(
        OUT / "qwen3-reranker",
        transformers.AutoModelForCausalLM,
        "qwen3",
        tokenizer,
        max_position_embeddings=512,
        **DECODER,
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    convert("qwen3-reranker")
    prompt = (
        gguf.GGUFReader(OUT / "qwen3-reranker.gguf")
        .fields["tokenizer.chat_template.rerank"]
        .contents()
    )
    yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
    prompts = [prompt.format(query=QUERY, document=text) for text in TEXTS[:3]]
    last = [model(**tokenizer(each, return_tensors="pt")).logits[0, -1] for each in prompts]
    templated = CrossEncoder(
        folder,
        prompts={"query": "Judge this."},
        default_prompt_name="query",
        processor_kwargs={"chat_template": JUDGE},
    )
    templated.save(str(OUT / "judge"), create_model_card=False)
    return {
        "qwen3-reranker": {"logits": [float(each[yes] - each[no]) for each in last]},
        "judge": logits(CrossEncoder(str(OUT / "judge"))),
    }


def convert(name: str, kind: str = "f32") -> None:
    file = OUT / (f"{name}.gguf" if kind == "f32" else f"{name}.{kind}.gguf")
    options = [
        str(OUT / name),
        "--outtype",
        kind,
        "--outfile",
        str(file),
        "--sentence-transformers-dense-modules",
    ]
    subprocess.run([sys.executable, "-c", CONVERT, sys.argv[1], *options], check=True)


def add_settings(name: str, **settings: Any) -> None:
    file = OUT / name / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings, indent=1))


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    words, (scored, pieces) = word_pieces(), unigram()
    pairs = byte_pairs("<bos> $A <eos>", "<bos> $A <eos> $B <eos>")
    mean, identity = modules.Pooling(32, "mean"), torch.nn.Identity()
    every = modules.Pooling(32, modules.Pooling.POOLING_MODES, include_prompt=False)
    dense = [modules.Dense(*sizes, False, identity) for sizes in ((32, 64), (64, 32))]
    expected = {
        "mpnet": embedder("mpnet", "mpnet", words, [mean, modules.Normalize()]),
        "nomic": embedder(
            "nomic", "nomic_bert", words, [mean], PROMPTS, max_position_embeddings=2048
        ),
        "xlmr": embedder(
            "xlmr", "xlm-roberta", scored, [modules.Pooling(32, "cls")], type_vocab_size=1
        ),
        "modernbert": embedder("modernbert", "modernbert", pairs, [mean], **MODERN),
        "gemma": embedder(
            "gemma",
            "gemma3_text",
            pairs,
            [mean, *dense, modules.Normalize()],
            PROMPTS,
            use_bidirectional_attention=True,
            sliding_window=140,
            num_hidden_layers=6,
            query_pre_attn_scalar=16,
            **DECODER,
        ),
        "qwen3": embedder(
            "qwen3",
            "qwen3",
            byte_pairs("$A <eos>", "$A $B <eos>"),
            [modules.Pooling(32, "lasttoken")],
            {"query": PROMPTS["query"]},
            **DECODER,
        ),
        "modules": embedder(
            "modules",
            "bert",
            words,
            [every, modules.Normalize(), modules.Dense(192, 24), modules.LayerNorm(24)],
            PROMPTS,
            "query",
        ),
        "bert-reranker": reranker("bert-reranker", "bert", words),
        "xlmr-reranker": reranker("xlmr-reranker", "xlm-roberta", scored, type_vocab_size=1),
        "modernbert-reranker": reranker(
            "modernbert-reranker", "modernbert", pairs, classifier_pooling="mean", **MODERN
        ),
        **judges(byte_pairs("$A", "$A $B")),
    }
    # The published model's own keys, which the converter checks.
    unset = "causal qkv_proj_bias mlp_fc1_bias mlp_fc2_bias prenorm rotary_emb_interleaved".split()
    add_settings(
        "nomic",
        **dict.fromkeys(unset, False),
        n_positions=8192,
        activation_function="swiglu",
        rotary_emb_fraction=1.0,
        rotary_emb_scale_base=None,
        rotary_emb_base=1000,
    )
    for name in ("xlmr", "xlmr-reranker"):
        (OUT / name / "sentencepiece.bpe.model").write_bytes(pieces)
    for name in "nomic xlmr modernbert gemma qwen3 xlmr-reranker modernbert-reranker".split():
        convert(name)
    convert("xlmr", "q8_0")
    for file in [*OUT.glob("*/sentencepiece.bpe.model"), *OUT.glob("*/generation_config.json")]:
        file.unlink()
    short = json.loads(json.dumps(expected), parse_float=lambda number: round(float(number), 6))
    (OUT / "expected.json").write_text(json.dumps({"query": QUERY, "texts": TEXTS, **short}) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
