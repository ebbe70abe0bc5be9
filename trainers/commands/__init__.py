"""The trainers' part of the `assay` command: options, checks of them, and printing."""
