"""New versions without training, for tests of hot-loading."""

import shutil

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store


def republish(root, kind=ROUTER, corrupt=False):
    """Publish the starter's files into the store at `root`, and return the version."""
    store = Store(root)
    starter = store.versions(kind)[-1]

    def write(folder):
        shutil.copytree(starter.path, folder, dirs_exist_ok=True)

    def check(draft):
        # This runs after the checksums are taken and before the version appears.
        if corrupt:
            name = max(draft.manifest.checksums, key=lambda name: draft.file(name).stat().st_size)
            draft.file(name).write_bytes(b"damaged")

    return store.publish(kind, write, starter.manifest, check=check).version
