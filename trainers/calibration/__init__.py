"""Prepares `assay calibrate`: finds the models to measure, and estimates what it will cost."""
