import numpy as np
import pytest
import torch
import transformers

from gateway_plugin.errors import InvalidInput
from gateway_plugin.profiles.tokens import PromptTokenizer
from tests.support.topics import save_model, word_tokenizer
from trainers.sae.backbone import Backbone


@pytest.mark.parametrize(
    ("family", "layer", "used"),
    [
        ("llama", None, 2),
        ("llama", 0, 0),
        ("gpt2", 1, 1),
        ("bert", None, 3),
        ("albert", 2, 2),
        ("t5", 1, 1),
    ],
)
def test_states_are_the_whole_models_at_that_layer(tmp_path, family, layer, used):
    save_model(tmp_path, family)
    backbone = Backbone(str(tmp_path), layer)
    tokenize = PromptTokenizer(word_tokenizer().to_str(), 16, backbone.prefix_tokens(), ())
    prompts = [tokenize("comet and moon"), tokenize("Explain flour and yeast with butter")]

    found = dict(backbone.states(prompts))

    assert backbone.layer == used
    whole = transformers.AutoModel.from_pretrained(tmp_path)
    whole = whole.encoder if family == "t5" else whole
    for place, tokens in enumerate(prompts):
        outputs = whole(torch.from_numpy(tokens.ids)[None], output_hidden_states=True)
        expected = outputs.hidden_states[used][0, 1:].detach().numpy()
        np.testing.assert_allclose(found[place], expected, atol=0.05 * np.abs(expected).max())


def test_a_layer_or_a_model_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"cannot load .*--encoder"):
        Backbone(str(tmp_path), None)
    with pytest.raises(InvalidInput, match="layers 0 to 3, and no layer 4"):
        Backbone(str(save_model(tmp_path)), 4)
