"""Prompts on a few plain topics, and small untrained language models that know their words."""

import json
import random

TOPICS = {
    "cooking": "flour butter oven dough yeast simmer garlic recipe skillet bake",
    "astronomy": "comet galaxy orbit nebula telescope planet eclipse quasar asteroid moon",
    "law": "court jury verdict plaintiff appeal statute witness contract judge lawsuit",
    "music": "violin chord melody tempo piano sonata rhythm choir trumpet guitar",
    "sailing": "mast keel anchor harbor rudder tide hull sail knot deck",
}
FRAMES = ("Explain {} and {} with {} or {}", "How is {} like {} and {} or {}", "{} {} {} {}")


def prompts(topic, count, seed=0):
    rng, words = random.Random(f"{topic}{seed}"), TOPICS[topic].split()
    return [rng.choice(FRAMES).format(*rng.sample(words, 4)) for _ in range(count)]


def rows(topics=tuple(TOPICS)[:4], each=75, tasks=False):
    """`weak` fails law, `steady` has no gap, and `coin` guesses."""
    rng = random.Random(1)
    return [
        {
            "id": f"{topic}/{number}",
            **({"task": topic} if tasks else {}),
            "prompt": prompt,
            "scores": {
                "weak": int(rng.random() < (0.15 if topic == "law" else 0.85)),
                "steady": int(rng.random() < 0.85),
                "coin": int(rng.random() < 0.5),
            },
        }
        for topic in topics
        for number, prompt in enumerate(prompts(topic, each))
    ]


def write_rows(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return path


def topic_of(item_id):
    return item_id.partition("/")[0]


def word_tokenizer():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    words = ["[UNK]", "<s>", *" ".join([*TOPICS.values(), *FRAMES]).lower().split()]
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def save_model(folder, family="llama", **sizes):
    import torch
    import transformers

    tokenizer = word_tokenizer()
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        **sizes,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")
    fast.save_pretrained(folder)
    return folder
