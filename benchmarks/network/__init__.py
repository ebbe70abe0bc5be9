"""Reputation, consensus and the ledger, measured. Everything runs on loopback."""
