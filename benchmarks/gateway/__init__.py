"""The gateway under load, beside its peers. Everything runs on loopback, for a bounded time."""
