"""Protobuf's JSON mapping, with snake_case names and default values written out."""

import functools
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from gateway_plugin.errors import InvalidInput


def from_json(fields: dict[str, Any], kind: type[Message]) -> Message:
    # `ParseDict` takes longer than a routing decision, and plain text needs none of it.
    texts = _text_fields(kind.DESCRIPTOR)
    if all(name in texts and type(value) is str for name, value in fields.items()):
        return kind(**fields)
    try:
        return json_format.ParseDict(fields, kind())
    except json_format.ParseError as error:
        raise InvalidInput(str(error)) from error


def to_json(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


@functools.cache
def _text_fields(descriptor: Descriptor) -> frozenset[str]:
    fields = (field for field in descriptor.fields if not field.is_repeated)
    return frozenset(field.name for field in fields if field.type == FieldDescriptor.TYPE_STRING)
