import json
import random
import re

import pytest

PEOPLE = ["Ada", "Bela", "Cora", "Dov", "Enid", "Femi", "Gus", "Hana"]
THINGS = ["bridge", "mill", "tower", "school", "chapel", "pier", "market", "garden"]


def _rows():
    chance = random.Random(0)
    for number in range(40):
        (right, wrong), (thing, other) = chance.sample(PEOPLE, 2), chance.sample(THINGS, 2)
        query = (
            f"Question: Who built the {thing}?\n\nPassage: Town {number} lies on a wide river in "
            f"the north. The {thing} was built by {right}. The {other} was painted by {wrong}."
        )
        for output, score in ((right, 10), (wrong, 2), ("a wide river", 0)):
            yield {"query": query, "output": output, "score": score, "reference": right}


@pytest.fixture
def write(tmp_path):
    def lines(rows, name="rows.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return lines


@pytest.fixture
def rows_file(write):
    return write(_rows())


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A small DeBERTa-v2 with the relative attention of the v3 models, saved as the hub has it."""
    import torch
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import DebertaV2Config, DebertaV2Model, PreTrainedTokenizerFast

    text = " ".join(f"{row['query']} {row['output']}" for row in _rows()).lower()
    tokens = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *sorted(set(re.findall(r"\w+|\S", text)))]
    vocabulary = {token: place for place, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    config = DebertaV2Config(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
    )
    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    DebertaV2Model(config).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return folder
