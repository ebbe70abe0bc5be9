"""Run with SAELens on the path: saves autoencoders, and what SAELens makes of some states."""

import sys
from pathlib import Path

import torch
from sae_lens import SAE, JumpReLUSAEConfig, StandardSAEConfig, TopKSAEConfig
from sae_lens.saes.sae import SAEMetadata
from safetensors.torch import save_file

folder, model = Path(sys.argv[1]), sys.argv[2]
metadata = SAEMetadata(model_name=model, hook_name="blocks.0.hook_resid_post", prepend_bos=True)
shared = {"d_in": 32, "d_sae": 48, "metadata": metadata}
configs = {
    "relu": StandardSAEConfig(**shared),
    "relu_plain": StandardSAEConfig(**shared, apply_b_dec_to_input=False),
    "relu_layer_norm": StandardSAEConfig(**shared, normalize_activations="layer_norm"),
    "relu_rescaled": StandardSAEConfig(**shared, normalize_activations="constant_norm_rescale"),
    "topk": TopKSAEConfig(**shared, k=5),
    "topk_by_norm": TopKSAEConfig(**shared, k=5, rescale_acts_by_decoder_norm=True),
    "jumprelu": JumpReLUSAEConfig(**shared),
}
torch.manual_seed(0)
torch.set_grad_enabled(False)
for name, config in configs.items():
    sae = SAE.from_dict(config.to_dict())
    for weights in sae.parameters():
        weights.normal_(0, 0.3)
    sae.save_model(folder / name)
    states = torch.randn(20, 32) * 2 + 1
    codes = sae.encode(states)
    found = {"states": states, "codes": codes, "rebuilt": sae.decode(codes)}
    save_file(found, folder / f"{name}.safetensors")
