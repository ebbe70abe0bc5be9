"""The public Python surface of Assay."""
