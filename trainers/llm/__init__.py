"""The trainers' client for OpenAI-compatible endpoints."""

from trainers.llm.batch import map_calls, run
from trainers.llm.budget import Budget
from trainers.llm.cache import Cache
from trainers.llm.client import Client
from trainers.llm.endpoint import Endpoint
from trainers.llm.errors import CallFailed, OverBudget
from trainers.llm.messages import Message, Reply, system, user

__all__ = [
    "Budget",
    "Cache",
    "CallFailed",
    "Client",
    "Endpoint",
    "Message",
    "OverBudget",
    "Reply",
    "map_calls",
    "run",
    "system",
    "user",
]
