"""The wire protocols of LLM servers."""

from gateway_plugin.protocols.chat import Chat
from gateway_plugin.protocols.messages import Messages
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.protocols.responses import Responses

CHAT = Chat()
RESPONSES = Responses()
MESSAGES = Messages()
PROTOCOLS: tuple[Protocol, ...] = (CHAT, RESPONSES, MESSAGES)
