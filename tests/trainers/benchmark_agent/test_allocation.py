from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from trainers.benchmark_agent.planner.allocation import allocate

SUBTASK = st.tuples(st.integers(0, 4), st.lists(st.integers(0, 9), unique=True))


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from("abcd"), SUBTASK))
def test_allocation_falls_short_exactly_when_halls_condition_fails(subtasks):
    quotas = {name: quota for name, (quota, _) in subtasks.items()}
    wanted = {name: items for name, (_, items) in subtasks.items()}
    groups = (group for size in range(5) for group in combinations(quotas, size))
    deficit = max(
        sum(quotas[name] for name in group) - len({item for name in group for item in wanted[name]})
        for group in groups
    )
    allocation = allocate(quotas, wanted)
    taken = [item for items in allocation.taken.values() for item in items]
    assert len(set(taken)) == len(taken) == sum(quotas.values()) - deficit
    assert all(set(allocation.taken[name]) <= set(wanted[name]) for name in quotas)
    assert bool(allocation.shortfalls) == (deficit > 0)
    assert all(one.needed > one.available for one in allocation.shortfalls)
