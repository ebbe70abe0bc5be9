"""A proxied request, from its plan to the record of how it went."""
