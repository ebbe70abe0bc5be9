"""Messages and stubs, generated from proto/assay/v1 by `make proto`."""
