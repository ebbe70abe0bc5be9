#!/usr/bin/env bash
# SAELens writes the files that Assay's loader is tested on. Only what it imports and .venv lacks is
# installed, to go on PYTHONPATH: with all its dependencies it would bring a second torch.
set -euo pipefail
target=.tools/sae-lens
[ ! -e $target/installed ] || exit 0
.venv/bin/uv pip install --quiet --python .venv --no-deps --target $target \
    sae-lens==6.57.2 transformer-lens==4.5.0 beartype==0.23.1 datasets==5.2.0 dill==0.4.1 \
    einops==0.8.2 fancy-einsum==0.0.3 jaxtyping==0.3.11 multiprocess==0.70.19 pandas==3.1.2 \
    platformdirs==4.16.0 python-dateutil==2.9.0.post0 python-dotenv==1.2.4 simple-parsing==0.1.9 \
    six==1.17.0 typeguard==4.7.0 wadler-lindig==0.1.8 wandb==0.32.0 xxhash==4.1.0
touch $target/installed
