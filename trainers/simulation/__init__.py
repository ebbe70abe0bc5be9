"""Replays scored answers through consensus, reputation and rewards, under attack."""
