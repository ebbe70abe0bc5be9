"""Versioned, checksummed model files: their format, their store and their hot-loading."""
