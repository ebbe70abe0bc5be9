"""A module for each gRPC service. Its `methods` takes what it uses, and lists what it serves."""
