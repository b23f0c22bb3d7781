"""Holds the fake GitHub to GitHub's published OpenAPI description.

`skeletons` prints the least valid reply of some operations. `check` reads the exchanges that took
place, and prints whatever the description does not allow.
"""

from __future__ import annotations

import json
import re
import sys
from typing import Any
from urllib.parse import parse_qsl

from openapi_schema_validator import OAS30Validator

with open(sys.argv[1]) as file:
    SPEC = json.load(file)


def resolve(node: Any) -> Any:
    while "$ref" in node:
        reference, node = node["$ref"], SPEC
        for part in reference.split("/")[1:]:
            node = node[part]
    return node


def json_schema(holder: Any) -> Any:
    return resolve(holder).get("content", {}).get("application/json", {}).get("schema")


def skeleton(schema: Any) -> Any:
    schema = resolve(schema)
    if "allOf" in schema:
        parts = [skeleton({**resolve(part), "nullable": False}) for part in schema["allOf"]]
        return {name: value for part in parts for name, value in part.items()}
    for choice in ("anyOf", "oneOf"):
        if choice in schema:
            return skeleton(schema[choice][0])
    if schema.get("nullable") and None in schema.get("enum", [None]):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type", "object") == "object":
        return {name: skeleton(schema["properties"][name]) for name in schema.get("required", [])}
    return {"array": [], "string": "", "boolean": False}.get(schema["type"], 0)


def violations(schema: Any, value: Any) -> list[str]:
    validator = OAS30Validator({"allOf": [schema], "components": SPEC["components"]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def check(exchange: dict[str, Any]) -> list[str]:
    method = exchange["method"].lower()
    fitting = [
        route
        for route, item in SPEC["paths"].items()
        if method in item and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", route), exchange["path"])
    ]
    if not fitting:
        return ["there is no such operation"]
    operation = SPEC["paths"][min(fitting, key=lambda route: route.count("{"))][method]
    parameters = {resolve(one)["name"]: resolve(one) for one in operation.get("parameters", [])}
    found = []
    for name, text in parse_qsl(exchange["query"]):
        if name not in parameters:
            found.append(f"there is no parameter {name}")
        else:
            found += violations(parameters[name]["schema"], int(text) if text.isdigit() else text)
    if exchange["request"] is not None:
        schema = resolve(json_schema(operation["requestBody"]))
        found += violations(schema, exchange["request"])
        known = schema.get("properties", exchange["request"])
        found += [f"there is no field {name}" for name in exchange["request"] if name not in known]
    reply = operation["responses"].get(str(exchange["status"]))
    if reply is not None:
        found += violations(json_schema(reply) or {}, exchange["reply"])
    elif exchange["status"] in (401, 403, 404, 429):
        # Any operation can give these, and the description lists them for only some.
        found += violations({"$ref": "#/components/schemas/basic-error"}, exchange["reply"])
    else:
        found.append(f"it never answers {exchange['status']}")
    return found


if sys.argv[2] == "skeletons":
    print(
        json.dumps({name: skeleton(SPEC["components"]["schemas"][name]) for name in sys.argv[3:]})
    )
else:
    for exchange in json.load(sys.stdin):
        for problem in check(exchange):
            print(f"{exchange['method']} {exchange['path']}: {problem}")
