"""Print what each of the web desk's routes takes and returns, as TypeScript, for `make lint` to check the scripts by.

The TypedDict `Today` of `quartermaster/web/today.py` becomes `Api.today.Today`.
"""

import collections.abc as abc
import inspect
import json
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from quartermaster.tools import registry
from quartermaster.tools.principal import Via
from quartermaster.web.app import VIEWS

SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null", None: "null"}
SCALARS |= {Any: "any", object: "unknown"}


class Declarations:
    """The interfaces that the types converted so far refer to."""

    def __init__(self):
        self.classes, self.text = {}, []

    def convert(self, hint):
        """Return the TypeScript for a Python type, as it is after `json.dumps`."""
        origin, parts = get_origin(hint), get_args(hint)
        if origin in (Annotated, Required, NotRequired):
            return self.convert(parts[0])
        if origin in (Union, UnionType):
            return " | ".join(dict.fromkeys(map(self.convert, parts)))
        if origin is Literal:
            return " | ".join(map(json.dumps, parts))
        if origin in (list, abc.Sequence) or (origin is tuple and parts[-1] is ...):
            return f"Array<{self.convert(parts[0])}>"
        if origin is tuple:
            return f"[{', '.join(map(self.convert, parts))}]"
        if origin in (dict, abc.Mapping):
            return f"{{ [key: string]: {self.convert(parts[1])} }}"
        if is_typeddict(hint):
            return self.declare(hint)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return " | ".join(json.dumps(member.value) for member in hint)
        if hasattr(hint, "__supertype__"):
            return self.convert(hint.__supertype__)
        return SCALARS[hint]

    def declare(self, shape):
        """Add a TypedDict's interface, and return its name."""
        module = shape.__module__.rpartition(".")[2]
        name = f"Api.{module}.{shape.__name__}"
        if name not in self.classes:
            self.classes[name] = shape
            fields = [
                f"  {json.dumps(key)}{'?' * (key in shape.__optional_keys__)}: {self.convert(hint)};\n"
                for key, hint in get_type_hints(shape).items()
            ]
            self.text.append(f"declare namespace Api.{module} {{ interface {shape.__name__} {{\n{''.join(fields)}}} }}")
        if self.classes[name] is not shape:
            raise TypeError(f"{shape} and {self.classes[name]} would both be {name}. Rename one.")
        return name


def routes():
    """Yield each route's path, the names of its arguments, and the type of its result."""
    for path, view in VIEWS.items():
        signature = inspect.signature(view)
        if not all(map(is_typeddict, get_args(signature.return_annotation) or [signature.return_annotation])):
            raise TypeError(f"The view of {path} must return a TypedDict.")
        models = [parameter.annotation for parameter in signature.parameters.values()][1:]
        yield path, [name for model in models for name in model.model_fields], signature.return_annotation
    for action in map(registry.find, registry.NAMES):
        if Via.HTTP in action.via:
            yield f"/api/{action.name}", list(action.arguments.model_fields), action.result


def typescript():
    declared = Declarations()
    entries = [
        f'  "{path}": {{ takes: {" | ".join(map(json.dumps, names)) or "never"}; gives: {declared.convert(result)} }};'
        for path, names, result in routes()
    ]
    return "\n".join([*declared.text, "declare namespace Api { interface Routes {", *entries, "} }"])


if __name__ == "__main__":
    print(typescript())
