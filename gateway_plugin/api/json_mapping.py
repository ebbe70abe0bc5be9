"""Protobuf's JSON mapping, with snake_case names and default values written out.

`json_format` takes longer than a routing decision. The fields that map to JSON as they are get
read directly here, and it is left the rest.
"""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from gateway_plugin.errors import InvalidInput

_PLAIN = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_DOUBLE, FieldDescriptor.TYPE_BOOL)

Writer = Callable[[Any], dict[str, Any]]


def from_json(fields: dict[str, Any], kind: type[Message]) -> Message:
    texts = _text_fields(kind.DESCRIPTOR)
    if all(name in texts and type(value) is str for name, value in fields.items()):
        return kind(**fields)
    try:
        return json_format.ParseDict(fields, kind())
    except json_format.ParseError as error:
        raise InvalidInput(str(error)) from error


def to_json(message: Message) -> dict[str, Any]:
    return (_direct_writer(message.DESCRIPTOR) or _general_writer)(message)


@functools.cache
def _text_fields(descriptor: Descriptor) -> frozenset[str]:
    fields = (field for field in descriptor.fields if not field.is_repeated)
    return frozenset(field.name for field in fields if field.type == FieldDescriptor.TYPE_STRING)


def _general_writer(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


@functools.cache
def _direct_writer(descriptor: Descriptor) -> Writer | None:
    """None unless every field is plain, a list of plain values, or a list of such messages."""
    if len(descriptor.fields) < 2 or descriptor.GetOptions().map_entry:
        return None
    lists: dict[str, Writer | None] = {}
    for field in descriptor.fields:
        nested = _direct_writer(field.message_type) if field.message_type else None
        if field.has_presence or not (nested or field.type in _PLAIN):
            return None
        if field.is_repeated:
            lists[field.name] = nested
    names = [field.name for field in descriptor.fields]
    read = attrgetter(*names)

    def write(message: Message) -> dict[str, Any]:
        fields = dict(zip(names, read(message), strict=True))
        for name, nested in lists.items():
            values = fields[name][:]
            fields[name] = list(map(nested, values)) if nested else values
        return fields

    return write
