"""A node's load and circuit breaker, as all workers see them."""

from gateway_plugin.processes.worker import Worker

_COOLING_UNTIL, _OPEN_UNTIL, _FAILURES, _FIRST_LOAD = range(4)
_LONGEST_COOL_DOWN = 300.0
_TRIAL_SECONDS = 5.0


class Health:
    """Times are on the monotonic clock, which the processes of one machine share."""

    def __init__(self, name: str, worker: Worker) -> None:
        self._shared = worker.shared_floats(name, _FIRST_LOAD + worker.count)
        self._own_load = _FIRST_LOAD + worker.index
        # A worker that died with requests in flight left its count here.
        self._shared[self._own_load] = 0

    @property
    def in_flight(self) -> int:
        return int(sum(self._shared[_FIRST_LOAD:]))

    def cooling_for(self, now: float) -> float:
        """Seconds left of a pause that the node asked for."""
        return max(self._shared[_COOLING_UNTIL] - now, 0.0)

    def tripped(self, now: float) -> bool:
        return now < self._shared[_OPEN_UNTIL]

    def resting(self, now: float) -> bool:
        """Its breaker is open, or it has asked for a pause."""
        return self.tripped(now) or self.cooling_for(now) > 0

    def acquire(self, limit: int | None, now: float) -> bool:
        # Counted before the look at the total, so two workers cannot both take the last place.
        self._shared[self._own_load] += 1
        if limit is not None and self.in_flight > limit:
            self.release()
            return False
        if 0 < self._shared[_OPEN_UNTIL] <= now:
            # This request is the trial of a tripped node, and the others wait for its result.
            self._shared[_OPEN_UNTIL] = now + _TRIAL_SECONDS
        return True

    def release(self) -> None:
        self._shared[self._own_load] -= 1

    def succeeded(self) -> None:
        self._shared[_FAILURES] = self._shared[_OPEN_UNTIL] = 0

    def failed(self, now: float, threshold: int, pause: float) -> None:
        self._shared[_FAILURES] += 1
        if self._shared[_FAILURES] >= threshold:
            self._shared[_OPEN_UNTIL] = now + pause

    def cool_down(self, now: float, seconds: float) -> None:
        self._shared[_COOLING_UNTIL] = now + min(seconds, _LONGEST_COOL_DOWN)
