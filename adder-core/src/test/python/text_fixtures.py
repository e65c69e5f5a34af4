#!/usr/bin/env python3
"""Write small tokenizers and template cases to resources/text, with what other programs give.

Token ids come from the tokenizers and sentencepiece packages, and renderings from transformers.
"""

import io
import json
import shutil
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers.utils.chat_template_utils import _compile_jinja_template

OUT = Path(__file__).resolve().parent.parent / "resources" / "text"
TEXTS = [
    "",
    " ",
    "Hello world",
    "  two spaces  ",
    "It's 12345 o'clock, ISN'T it?!\n\n\tYes.\r\n",
    "naïve café ΟΔΟΣ e\u0301",
    "你好，世界 🙂🦙",
    "<s>start</s> end <think>x</think>",
    "a<s> b",
    "def f(x):\n    return x**2  # squared\n",
    "non\u00a0breaking\u200bzero",
    "x" * 300,
]
CORPUS = [
    *TEXTS[2:7],
    "the quick brown fox jumps over the lazy dog and then says hello to the world",
] * 5
SPLIT = r"(?i:'s|'t|'re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
VARIABLES = {
    "text": " Héllo, 🙂 wörld\n",
    "empty": None,
    "numbers": [3, 1, 2, 1],
    "people": [{"name": "b", "age": 2.5}, {"name": "A", "age": 1e-7, "tags": ["x'y", True]}],
}
TEMPLATES = [
    "a\n  {% if true %}\n  b\n  {%+ endif +%}\n  {#- c -#}  d {{- ' e ' -}} \n{% raw %}{{ f }}{% endraw %}\n",
    "{{ people }} {{ (1,) }} {{ empty }} {{ missing }}|{{ 1e16 }} {{ 10 / 4 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 2 ** 10 }}",
    "{{ people | tojson }}{{ people | tojson(indent=2, sort_keys=true) }}{{ text | tojson(ensure_ascii=true) }}",
    "{{ text | length }}{{ text[8] }}{{ text[::-1] }}{{ text[-4:] }}{{ numbers[1:-1] }}{{ numbers[::-2] }}{{ numbers[9] }}",
    "{{ text.split() }}{{ text.rsplit('l', 1) }}{{ text.strip(' H\n') }}{{ text.title() }}{{ text.find('w') }}{{ text.partition(',') }}",
    "{{ '%s=%d%%' % ('a', 2) }}{{ '{}-{k}'.format(1, k='v') }}{{ 'a\nb\n\nc' | indent(2, true) }}{{ '<&>' | e }}{{ 'ab' * 2 ~ 1 }}",
    "{% set x = 1 %}{% for n in numbers if n < 3 %}{% set x = x + n %}{{ x }}/{{ loop.revindex }}{{ loop.previtem }},{% else %}none{% endfor %}{{ x }}",
    "{% set ns = namespace(n=0) %}{% for i in range(9, 0, -2) %}{% if i == 7 %}{% continue %}{% elif i < 3 %}{% break %}{% endif %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}",
    "{% macro f(n, s='-') %}{{ s }}{{ f(n - 1, s=s ~ n) if n }}{% endmacro %}{{ f(3) }}{% macro g() %}[{{ caller() }}]{% endmacro %}{% call g() %}in{% endcall %}",
    "{% set a, b = 1, 2 %}{% set c | upper %}x{{ a }}{% endset %}{% filter trim | capitalize %} {{ c }}Y{{ b }} {% endfilter %}",
    "{{ people | map(attribute='name') | sort | join(',') }}{{ people | selectattr('tags', 'defined') | list | length }}{{ numbers | unique | reject('even') | list }}",
    "{{ numbers | sum }}{{ numbers | max }}{{ numbers | batch(3) | list }}{{ people[0] | dictsort }}{{ numbers | first }}{{ '4.7' | int }}{{ 2.567 | round(2) }}",
    "{{ 1 < 2 <= 2 }}{{ 'a' not in people[0] }}{{ empty is none and text is string }}{{ 0 or 'x' }}{{ not missing is defined }}{{ 1 == 1.0 }}{{ missing | default('d') }}",
    "{% for k, v in people[1].items() %}{{ k }}={{ v }};{% endfor %}{{ people[0].get('z', 5) }}{{ {'a': {'b': 1}}.a.b }}{{ people.0.name }}",
]


def trained(model: Any, normaliser: Any, splitter: Any, **options: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normaliser, splitter
    trainer = trainers.BpeTrainer if isinstance(model, models.BPE) else trainers.WordPieceTrainer
    tokenizer.train_from_iterator(
        CORPUS, trainer(vocab_size=400, special_tokens=["<unk>", "<s>", "</s>"], **options)
    )
    if isinstance(model, models.BPE) and model.byte_fallback:
        data = json.loads(tokenizer.to_str())
        vocabulary = data["model"]["vocab"]
        vocabulary |= {f"<0x{b:02X}>": len(vocabulary) + b for b in range(256)}
        tokenizer = Tokenizer.from_str(json.dumps(data))
    tokenizer.add_tokens(["<think>", "</think>"] if normaliser is None else [])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def json_tokenizers() -> dict[str, Tokenizer]:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    plain_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(SPLIT), "isolated"), plain_bytes])
    digits = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)])
    marks = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    first = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return {
        "split": trained(
            models.BPE(ignore_merges=True), normalizers.NFC(), split, initial_alphabet=alphabet
        ),
        "digits": trained(models.BPE(), None, digits, initial_alphabet=alphabet),
        "prepend": trained(models.BPE(unk_token="<unk>", byte_fallback=True), marks, None),
        "metaspace": trained(models.BPE(unk_token="<unk>", byte_fallback=True), None, first),
        "wordpiece": trained(
            models.WordPiece(unk_token="<unk>"),
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        ),
    }


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    ids = {}
    for name, tokenizer in json_tokenizers().items():
        tokenizer.save(str(OUT / f"{name}.json"), pretty=False)
        ids[f"{name}.json"] = {text: tokenizer.encode(text).ids for text in TEXTS}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    (OUT / "pieces.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids["pieces.model"] = {t: pieces.encode(t, add_bos=True) for t in TEXTS if "<s>" not in t}
    rendered = {source: _compile_jinja_template(source).render(VARIABLES) for source in TEMPLATES}
    expected = {"ids": ids, "variables": VARIABLES, "rendered": rendered}
    (OUT / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
