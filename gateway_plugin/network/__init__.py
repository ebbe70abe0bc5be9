"""Untrusted nodes: membership, audits, consensus, reputation, rewards, and their ledger."""
