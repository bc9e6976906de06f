"""Checking the configuration against its JSON Schema, and saying in an admin's words what jsonschema has found."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from jsonschema import Draft7Validator, ValidationError

from glue_provider.common.text import did_you_mean, excerpt
from glue_provider.config.schema import Schema, resolved, takes_one_or_a_list

KeyPath = tuple[Any, ...]

_TYPE_NAMES = {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
_MESSAGES = {
    "minimum": "{value} is too small; the smallest value is {rule}",
    "exclusiveMinimum": "{value} is too small; it must be more than {rule}",
    "maximum": "{value} is too large; the largest value is {rule}",
    "maxLength": "{quoted} is longer than {rule} characters",
    "minItems": "the list is empty; add a value, or remove the key",
    "maxItems": "the list has more than {rule} items",
}


class Violation(NamedTuple):
    path: KeyPath
    problem: str
    is_missing_key: bool = False


def violations(data: Any, schema: Schema) -> Iterator[Violation]:
    for error in _innermost(Draft7Validator(schema).iter_errors(data)):
        path = tuple(error.absolute_path)
        if error.validator == "additionalProperties":
            known = list(error.schema["properties"])
            key = next(key for key in error.instance if key not in known)
            yield Violation((*path, key), "unknown key" + _hint(key, known, schema))
        elif error.validator == "required":
            key = next(key for key in error.validator_value if key not in error.instance)
            yield Violation(path, f"`{key}` is missing", is_missing_key=True)
        elif "propertyNames" in error.absolute_schema_path:
            yield Violation((*path, error.instance), _problem(error))
        else:
            yield Violation(path, _problem(error))


def _innermost(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Where one item or a list is allowed, the errors of the form that the file uses."""
    for error in errors:
        if error.validator == "anyOf" and takes_one_or_a_list(error.schema):
            form = 1 if isinstance(error.instance, list) else 0
            yield from _innermost(each for each in error.context if each.relative_schema_path[0] == form)
        else:
            yield error


def _problem(error: ValidationError) -> str:
    keyword, rule, value = error.validator, error.validator_value, error.instance
    if keyword == "type" and rule == "object":
        known = error.schema.get("properties")
        keys = f"; the keys here are {', '.join(known)}" if known else ""
        return f"expected `key: value` lines here, with a space after the colon{keys}"
    if keyword in ("type", "enum", "anyOf") and isinstance(value, (dict, list)):
        return "expected one value; put it in quotes if it contains a colon or a bracket"
    quoted = excerpt(str(value))
    if keyword == "type":
        return f"{quoted} is not {_TYPE_NAMES[rule]}"
    if keyword == "enum":
        choices = [json.dumps(choice).strip('"') for choice in rule]
        return f"{quoted} is not one of {', '.join(choices)}{did_you_mean(str(value), choices)}"
    if keyword == "pattern" and not value.strip():
        return "the value is empty"
    if keyword in ("pattern", "anyOf"):
        return f"{quoted} is not {error.schema['title']}"
    if keyword in _MESSAGES:
        return _MESSAGES[keyword].format(value=value, quoted=quoted, rule=rule)
    return str(error.message)


def _hint(key: str, known: list[str], root: Schema) -> str:
    if key.isdecimal():
        return "; a comma ends a value here, so write a number as 3000 or 22.5"
    if suggestion := did_you_mean(key, known):
        return suggestion
    for section, schema in root["properties"].items():
        first_form = resolved(schema.get("anyOf", [schema])[0], root)
        if key in first_form.get("properties", {}):
            return f"; did you mean to indent it under '{section}'?"
    return f"; the keys here are {', '.join(known)}"
