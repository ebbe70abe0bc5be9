import gc
import weakref

from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.engines.choice import Engines
from gateway_plugin.processes.worker import Worker
from gateway_plugin.runtime.snapshot import Snapshot
from gateway_plugin.telemetry.metrics import Metrics


def test_a_replaced_snapshot_frees_its_router_without_the_garbage_collector():
    config, store = Config(), Store()
    gc.disable()
    try:
        snapshot = Snapshot(config, store, Engines(config, store, Metrics()), Worker())
        model = weakref.ref(snapshot.router.model.model)
        del snapshot
        assert model() is None
    finally:
        gc.enable()
