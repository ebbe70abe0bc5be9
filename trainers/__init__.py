"""Offline trainers, which publish artifacts. Internal: reached through the `assay` command."""
