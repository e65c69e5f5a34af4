"""Cohere's own client, in both versions of its protocol."""

import json
import math
from pathlib import Path

import pytest

cohere = pytest.importorskip("cohere")

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RECORDED = Path(__file__).resolve().parents[4] / "adder-core/src/test/resources/real-retrieval.json"
EXPECTED = json.loads(RECORDED.read_text())
QUERY, (ANSWER, OTHER, LONG) = EXPECTED["query"], EXPECTED["texts"]


@pytest.fixture
def client(url):
    return cohere.ClientV2("secret", base_url=url)


def test_scores_are_those_of_sentence_transformers(client):
    results = client.rerank(model=RERANKER, query=QUERY, documents=[OTHER, "", ANSWER]).results
    scores = {each.index: each.relevance_score for each in results}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert len(scores) == 3
    expected = [1 / (1 + math.exp(-logit)) for logit in EXPECTED["logits"]]
    assert [scores[2], scores[0]] == pytest.approx(expected, rel=1e-3)


def test_the_end_of_a_long_document_counts_unless_it_is_to_be_cut(client):
    asked = {"model": RERANKER, "query": QUERY, "documents": [LONG, LONG + ANSWER]}
    (best,) = client.rerank(**asked, top_n=1).results
    assert best.index == 1
    first, second = client.rerank(**asked, max_tokens_per_doc=100).results
    assert first.relevance_score == second.relevance_score


def test_the_first_version_takes_objects_and_gives_them_back(url):
    rerank = cohere.Client("secret", base_url=url).rerank
    results = rerank(
        query=QUERY, documents=[{"text": OTHER}, ANSWER], return_documents=True
    ).results
    assert [each.document.text for each in results] == [ANSWER, OTHER]
    pages = [{"title": "Food", "body": OTHER}, {"title": "Hours", "body": ANSWER}]
    assert rerank(query=QUERY, documents=pages, rank_fields=["title", "body"]).results[0].index == 1
    with pytest.raises(cohere.BadRequestError, match=r"documents\[0\]\.text is missing"):
        rerank(query=QUERY, documents=pages)


def test_a_chat_model_is_no_reranker(client):
    with pytest.raises(cohere.BadRequestError, match="scores no documents"):
        client.rerank(model="HuggingFaceTB/SmolLM2-135M-Instruct", query=QUERY, documents=[ANSWER])
