import numpy as np
import pytest

from gateway_plugin.errors import InvalidInput
from gateway_plugin.profiles.tokens import PromptTokenizer
from tests.support.topics import prompts, rows, word_tokenizer, write_rows
from trainers.readers.evidence import Item
from trainers.sae.suite import find_templates, read_suite

RULES = "You are a careful assistant, and you think before you reply. " * 30


def kept_words(prompt, templates=()):
    tokens = PromptTokenizer(word_tokenizer().to_str(), 40, [1], templates)(prompt)
    return [tokens.text[start:end] for start, end in tokens.spans[tokens.kept]]


def test_instructions_that_a_files_prompts_share_are_masked_however_long():
    texts = [f"{RULES}{one}\nGive the letter of your answer only." for one in prompts("law", 40)]
    templates = find_templates(Item("", text, source="a") for text in texts)
    asked = f"{RULES}comet orbit\nA. moon\n(B) planet\nGive the letter of your answer only."
    assert kept_words(asked, templates) == ["comet", "orbit", "moon", "planet"]


def test_a_prompt_that_is_all_template_still_counts():
    text = "one two three four five six"
    assert kept_words(text, [text]) == text.split()
    assert kept_words("") == kept_words(" \n") == []
    assert kept_words("moon \ud83d") == ["moon", "?"]


def test_scores_wide_tables_and_plain_prompts_join(tmp_path):
    scored = write_rows(tmp_path / "a.jsonl", rows(["law"], each=2, tasks=True))
    wide, plain, asked = tmp_path / "b.csv", tmp_path / "c.txt", tmp_path / "d.jsonl"
    wide.write_text("id,prompt,weak,other\nx,Why a keel?,0,1\n", encoding="utf-8")
    plain.write_text("Tune a piano\n", encoding="utf-8")
    write_rows(asked, [{"question": "Moons of Mars?", "answer": 2}])

    suite = read_suite([plain, scored, asked, wide])

    assert suite.benchmark_names == ["b.csv", "c.txt", "d.jsonl", "law"]
    np.testing.assert_equal(suite.scores_of("other"), [np.nan, np.nan, 1, np.nan, np.nan])


def test_a_bad_score_is_an_error_and_not_a_file_of_prompts(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"prompt": "Why?", "scores": {"a": 7}}])
    with pytest.raises(InvalidInput, match=r"a\.jsonl:1.*between 0 and 1"):
        read_suite([path])


def test_scores_without_prompts_are_refused(tmp_path):
    with pytest.raises(InvalidInput, match="--column prompt=NAME"):
        read_suite([write_rows(tmp_path / "a.jsonl", [{"id": "1", "scores": {"a": 1}}])])
