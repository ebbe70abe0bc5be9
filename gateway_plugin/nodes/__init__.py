"""The servers behind each model: which of them can take a request, and which should."""
