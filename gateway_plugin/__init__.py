"""The serving side of Assay. Internal: programs import from `assay`."""
