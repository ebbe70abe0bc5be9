"""Evidence from the gateway's own traffic: exploring, recording and watching for drift."""
