"""The classes of layout.py to JSON and back."""

import json
from collections.abc import Callable, Hashable, Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from glue_provider.state.layout import AS_LIST, AS_OBJECT

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def encode(record: object) -> bytes:
    return json.dumps(_as_json(record), separators=(",", ":")).encode()


def decode(kind: type[T], text: bytes) -> T:
    """A field that the text lacks gets its default. Plain values are not checked, so `encode` must have made it."""
    record: T = _decoder(cast(Hashable, kind))(json.loads(text))
    return record


def _as_json(value: Any) -> Any:
    kind = type(value)
    if kind in AS_OBJECT:
        return {name: _as_json(getattr(value, name)) for name in AS_OBJECT[kind]}
    if kind in AS_LIST:
        return [_as_json(getattr(value, name)) for name in AS_LIST[kind]]
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(item) for item in value]
    return value


def _unchanged(value: Any) -> Any:
    return value


@cache
def _decoder(kind: Any) -> _Decoder:
    """The function that turns parsed JSON into a value with this type annotation."""
    if kind in AS_OBJECT:
        return _record_decoder(kind, AS_OBJECT[kind])
    if kind in AS_LIST:
        names = AS_LIST[kind]
        decode_record = _record_decoder(kind, names)
        return lambda values: decode_record({names[place]: value for place, value in enumerate(values)})
    container, arguments = get_origin(kind), get_args(kind)
    if container is Union:
        return _union_decoder(arguments)
    if container in (dict, Mapping):
        decode_value = _decoder(arguments[1])
        return lambda mapping: {key: decode_value(value) for key, value in mapping.items()}
    if container is tuple:
        decode_item = _decoder(arguments[0]) if arguments[-1] is ... else _unchanged
        return lambda items: tuple(map(decode_item, items))
    if container is None and isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    return _unchanged


def _record_decoder(kind: Any, names: tuple[str, ...]) -> _Decoder:
    hints = get_type_hints(kind)
    decoders = {name: _decoder(hints[name]) for name in names}
    return lambda fields: kind(**{name: decoders[name](value) for name, value in fields.items()})


def _union_decoder(alternatives: tuple[Any, ...]) -> _Decoder:
    """Our unions have None or a number beside at most one kind that needs decoding."""
    for decode_other in map(_decoder, alternatives):
        if decode_other is not _unchanged:
            return lambda value: value if value is None or isinstance(value, int) else decode_other(value)
    return _unchanged
