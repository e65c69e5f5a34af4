#!/usr/bin/env python3
"""Write what sentence-transformers makes of a few texts, the last too long for the model."""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

TEXTS = [
    "The cat sat on the mat.",
    "Crème BRÛLÉE, 3.5 € — 好吃!",
    "x",
    "Rivers rise and fall. " * 70,
]

if __name__ == "__main__":
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(TEXTS).tolist()
    pairs = {text: [round(x, 6) for x in each] for text, each in zip(TEXTS, vectors, strict=True)}
    Path(__file__).with_name("embeddings.json").write_text(json.dumps(pairs) + "\n")
