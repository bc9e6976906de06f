"""Finding our way in the configuration's JSON Schema."""

from collections.abc import Mapping
from typing import Any

from glue_provider.common.resources import SCHEMA_DIR

JSON_SCHEMA = SCHEMA_DIR / "config.schema.json"

Schema = Mapping[str, Any]


def resolved(schema: Schema, root: Schema) -> Schema:
    """The definition that `schema` refers to, or else `schema`."""
    if "$ref" in schema:
        definition: Schema = root["definitions"][schema["$ref"].rpartition("/")[2]]
        return definition
    return schema


def takes_one_or_a_list(schema: Schema) -> bool:
    """Such a schema is `anyOf: [ITEM, LIST]`."""
    return any(form.get("type") == "array" for form in schema.get("anyOf", ()))
