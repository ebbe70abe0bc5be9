"""Multidimensional item response theory: what benchmarks measure, and which items measure it."""
