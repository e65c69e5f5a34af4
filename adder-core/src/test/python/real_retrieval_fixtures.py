#!/usr/bin/env python3
"""Record what sentence-transformers and tokenizers compute with published models."""

import json
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer

OUT = Path(__file__).resolve().parent.parent / "resources" / "real-retrieval.json"
EMBEDDERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    "FacebookAI/xlm-roberta-base",
]
QUERY = "When does the shop open?"
TEXTS = [
    "The shop opens at nine.",
    "Crème BRÛLÉE, 3.5 € — 好吃! Привет",
    "Rivers rise and fall. " * 170,
]
SCRIPTS = [
    "",
    " two  spaces,\ta tab\r\nand a line ",
    "Καλημέρα κόσμε. Привет, мир. Բարեւ. გამარჯობა",
    "مرحبا بالعالم שלום עולם سلام\u200cها",
    "नमस्ते दुनिया வணக்கம் สวัสดีครับ ሰላም",
    "你好\uff0c世界。こんにちは、カタカナ 안녕하세요 \u1112\u1161\u11ab",
    "\uff26\uff55\uff4c\uff4c\u3000\uff11\uff12 \uff76\uff9e\uff77 \u2460 \u00bd x\u00b2 \u3392 \u2122",
    "\ufb01ne \ufb04 \u0133 \ufdfa Vie\u0323\u0302t cafe\u0301 a\u0341\u032d",
    "👩\u200d👩\u200d👧 🇳🇴 👍🏽 \u2764\ufe0f 🫨🫨 \U0001d400",
    "zero\u200bwidth\u00a0space\x01\ufeff \u2581mark <s>a</s> <mask>",
]

if __name__ == "__main__":
    vectors = {
        name: SentenceTransformer(name).encode(TEXTS, normalize_embeddings=True).tolist()
        for name in EMBEDDERS
    }
    reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    logits = reranker.predict(
        [(QUERY, text) for text in TEXTS[:2]], activation_fn=torch.nn.Identity()
    )
    tokenizer = Tokenizer.from_pretrained(EMBEDDERS[-1])
    ids = {text: tokenizer.encode(text).ids for text in SCRIPTS}
    found = {
        "query": QUERY,
        "texts": TEXTS,
        "vectors": vectors,
        "logits": logits.tolist(),
        "ids": ids,
    }
    short = json.loads(json.dumps(found), parse_float=lambda number: round(float(number), 5))
    OUT.write_text(json.dumps(short, separators=(",", ":")) + "\n")
