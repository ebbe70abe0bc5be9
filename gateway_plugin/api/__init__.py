"""The transports. They only translate."""
