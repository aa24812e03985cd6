"""JSON schemas for models. Every turn pays for them, so they say nothing twice."""

from typing import Any

Schema = dict[str, Any]

# Rows that are rare, and whose keys explain themselves when they do come.
_PLAIN_ENOUGH = ("EdgeRow", "LooseWord", "Unreachable", "WaitingRow")


def compact(schema: Schema, *, inputs: bool) -> Schema:
    """Without titles or bounds, which the tools check themselves. An optional input is simply left out.

    A kind of row is spelled out once, and an object inside a row is just an object.
    """
    spelled_out = {f"#/$defs/{name}" for name in _PLAIN_ENOUGH}

    def shrink(node: Schema, depth: int) -> Schema:
        described = {"description": node["description"]} if "description" in node and depth else {}
        if reference := node.get("$ref"):
            if reference in spelled_out or depth > 1:
                return {"type": "object"}
            spelled_out.add(reference)
            return shrink(schema["$defs"][reference.rpartition("/")[2]], depth)
        if "anyOf" in node:
            kept = shrink(node["anyOf"][0], depth) | described
            return kept if inputs else {**kept, "type": [kept["type"], "null"]} | _with_null(kept)
        kept = {key: node[key] for key in ("type", "enum", "required") if key in node and (inputs or key != "required")}
        if "items" in node:
            kept["items"] = shrink(node["items"], depth)
        if "properties" in node:
            kept["properties"] = {name: shrink(one, depth + 1) for name, one in node["properties"].items()}
        return kept | described

    return shrink(schema, 0)


def _with_null(node: Schema) -> Schema:
    return {"enum": [*node["enum"], None]} if "enum" in node else {}
