import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway_plugin.artifacts.artifact import MANIFEST, MIRT, ROUTER, Artifact, Provenance
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import BadArtifact, Conflict, NotFound


def read(artifact):
    return artifact.json("value.json")


def publish(store, value, kind=MIRT, **options):
    def write(folder):
        (folder / "value.json").write_text(json.dumps(value))

    return store.publish(
        kind, write, Provenance(data_fingerprint="f", seed=1), check=read, **options
    )


def damage(artifact):
    (artifact.path / "value.json").write_text("99")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def test_the_newest_version_loads(store):
    for value in range(12):
        publish(store, value)
    assert store.load(MIRT, read) == 11


def test_a_kind_that_the_store_lacks_comes_from_the_starter(store):
    assert store.load(ROUTER, lambda artifact: artifact.starter)
    with pytest.raises(NotFound, match="no mirt artifact"):
        store.load(MIRT, read)


def test_the_starter_does_not_hide_a_damaged_store(store):
    damage(publish(store, 1, ROUTER))
    with pytest.raises(BadArtifact, match="checksum"):
        store.load(ROUTER, lambda artifact: artifact)


def test_what_the_serving_side_cannot_load_is_not_published(store):
    with pytest.raises(BadArtifact, match=r"does not list value\.json"):
        store.publish(MIRT, lambda _: None, Provenance(data_fingerprint="f", seed=1), check=read)
    assert [path.name for path in (store.root / "mirt").iterdir()] == []


def test_concurrent_publishers_get_distinct_versions(store):
    with ThreadPoolExecutor(4) as pool:
        versions = list(pool.map(lambda _: publish(store, 1).version, range(12)))
    assert sorted(int(version.split("-")[0]) for version in versions) == list(range(1, 13))


def test_a_pin_holds_against_later_versions(store):
    store.pin(MIRT, publish(store, 1).version)
    publish(store, 2)
    assert store.load(MIRT, read) == 1
    store.pin(MIRT, None)
    assert store.load(MIRT, read) == 2


def test_a_rollback_skips_damage_and_yields_to_the_next_publish(store):
    publish(store, 1)
    damage(publish(store, 2))
    publish(store, 3)
    store.roll_back(MIRT, None, read)
    assert store.load(MIRT, read) == 1
    with pytest.raises(Conflict):
        store.roll_back(MIRT, None, read)
    publish(store, 4)
    assert store.load(MIRT, read) == 4


def test_a_withheld_version_serves_only_once_released(store):
    publish(store, 1)
    held = publish(store, 2, withhold=True)
    assert store.load(MIRT, read) == 1
    store.release(MIRT, held.version)
    assert store.load(MIRT, read) == 2


def test_a_later_format_asks_for_an_upgrade(store):
    (publish(store, 1).path / MANIFEST).write_text('{"format_version": 99}')
    with pytest.raises(BadArtifact, match=r"format 99.*upgrade"):
        store.load(MIRT, read)


def test_a_manifest_cannot_name_a_file_outside_its_folder(store):
    path = publish(store, 1).path / MANIFEST
    path.write_text(path.read_text().replace("value.json", "../value.json"))
    with pytest.raises(BadArtifact, match="outside"):
        store.load(MIRT, read)


@given(st.data())
def test_a_garbled_manifest_is_read_or_refused(tmp_path_factory, data):
    artifact = publish(Store(tmp_path_factory.mktemp("store")), 1)
    text = (artifact.path / MANIFEST).read_bytes()
    start = data.draw(st.integers(0, len(text)))
    garbled = text[:start] + data.draw(st.binary(max_size=4)) + text[start + 2 :]
    (artifact.path / MANIFEST).write_bytes(garbled)
    try:
        assert Artifact(MIRT, "1", artifact.path).manifest.kind == "mirt"
    except BadArtifact as error:
        assert str(error).startswith("mirt 1")


def test_a_slot_keeps_the_last_good_version_and_counts_the_bad_one_once(store):
    slot = Slot(store, MIRT, read)
    publish(store, 1)
    slot.refresh()
    bad = publish(store, 2)
    damage(bad)
    slot.refresh()
    slot.refresh()
    assert (slot.model, list(slot.refusals), slot.refusal_count) == (1, [bad.version], 1)
    publish(store, 3)
    slot.refresh()
    assert (slot.model, slot.refusals) == (3, {})


def test_a_version_that_was_half_copied_loads_once_it_is_whole(store, tmp_path):
    source = publish(Store(tmp_path / "elsewhere"), 7)
    target = store.root / "mirt" / source.version
    target.mkdir(parents=True)
    shutil.copy(source.path / MANIFEST, target)
    slot = Slot(store, MIRT, read)
    slot.refresh()
    with pytest.raises(BadArtifact, match="missing"):
        assert slot.model
    shutil.copy(source.path / "value.json", target)
    slot.refresh()
    assert slot.model == 7
