"""Proof of Quality at work: it ties traffic to the judges, to reputation and to the ledger."""
