"""The JSON schemas of the actions, kept compact since they cost tokens on every call to a model."""

from typing import Any, get_args

from pydantic import TypeAdapter

from quartermaster.results import RowLinks
from quartermaster.tools import registry
from quartermaster.tools.action import Action
from quartermaster.tools.principal import Principal

Schema = dict[str, Any]

# Rows that are rare, and whose keys explain themselves when they do come.
_NEVER_EXPANDED = ("EdgeRow", "LooseWord", "Page", "ThreadEntry", "Unreachable", "WaitingRow")
# Keys that matter to few, or come only when they are asked for, and explain themselves too.
_UNLISTED_KEYS: tuple[str, ...] = (*RowLinks.__annotations__, "active_at", "result", "thread", "page")
_UNLISTED_KEYS += ("agent_silent_for_minutes", "spoke_at")


def input_schema(action: Action[Any, Any], principal: Principal) -> Schema:
    """Return the schema of the arguments that this caller may give. The others leave no trace in it."""
    schema, hidden = action.arguments.model_json_schema(), registry.hidden_from(principal, action)
    schema["properties"] = {name: child for name, child in schema["properties"].items() if name not in hidden}
    return compact(schema, inputs=True)


def output_schema(action: Action[Any, Any]) -> Schema:
    """Return the schema of an action's usual result: the first, if the owner's arguments can lead to another."""
    usual = next(iter(get_args(action.result)), action.result)
    return compact(TypeAdapter(usual).json_schema(), inputs=False)


def compact(schema: Schema, *, inputs: bool) -> Schema:
    """Shrink a JSON schema, dropping titles and bounds, which the tools check themselves.

    An optional input is not marked nullable, since it can simply be left out. Each kind of row is spelled out once,
    and an object inside a row is just an object.
    """
    spelled_out = {f"#/$defs/{name}" for name in _NEVER_EXPANDED}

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
            listed = {name: child for name, child in node["properties"].items() if inputs or name not in _UNLISTED_KEYS}
            kept["properties"] = {name: shrink(child, depth + 1) for name, child in listed.items()}
        return kept | described

    return shrink(schema, 0)


def _with_null(node: Schema) -> Schema:
    return {"enum": [*node["enum"], None]} if "enum" in node else {}
