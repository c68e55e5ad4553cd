"""Print docs/api.md, from the docstrings of the public names. `make docs` runs this."""

import inspect
import re
import sys
from dataclasses import is_dataclass
from importlib import import_module
from unittest.mock import MagicMock

import penchant as pc

OPENING = """\
# API reference

`pc` is `import penchant as pc`. `make docs` writes this page from the docstrings."""
SPARK_MODULES = """pandas py4j py4j.protocol pyarrow pyarrow.compute
    pyspark pyspark.errors pyspark.sql pyspark.sql.types""".split()  # noqa: SIM905


def spark_module():
    """Import `penchant.spark` over stand-ins, so that the page needs no Spark."""
    sys.modules.update({name: MagicMock(__spec__=name) for name in SPARK_MODULES})
    sys.modules["pyspark.sql"].DataFrame = type("DataFrame", (), {})
    return import_module("penchant.spark")


def type_text(annotation):
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[a-z_]\w*\.)+(?=\w)", "", text)


def parameter_text(parameter):
    text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    if parameter.annotation is not parameter.empty:
        text += f": {type_text(parameter.annotation)}"
    if is_dataclass(default := parameter.default) and default == type(default)():
        return f"{text} = {type(default).__name__}()"
    return text if default is parameter.empty else f"{text} = {default!r}"


def signature_block(name, function):
    signature = inspect.signature(function)
    parts = []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
            parts.append("*")
        if each.name not in ("self", "cls"):
            parts.append(parameter_text(each))
    result = "" if inspect.isclass(function) else f" -> {type_text(signature.return_annotation)}"
    text = f"{name}({', '.join(parts)}){result}"
    if len(text) > 100:
        text = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return f"```text\n{text}\n```"


def is_made_by_users(kind):
    """False where the constructor takes private types, or is Python's own."""
    if not inspect.isfunction(kind.__init__):
        return False
    types = [each.annotation for each in inspect.signature(kind).parameters.values()]
    ours = [each for each in types if getattr(each, "__module__", "").startswith("penchant.")]
    return all(each.__name__ in pc.__all__ for each in ours)


def prose(value):
    """The docstring, with the indented lines under a heading such as `Args:` set apart."""
    return re.sub(r"(?m):\n(?=    )", ":\n\n", inspect.getdoc(value) or "")


def members_of(kind):
    """The class that first defines each public method or property, in the order of the source."""
    origins = {}
    for base in reversed(kind.__mro__):
        for name in vars(base) if base.__module__.startswith("penchant.") else ():
            value = getattr(kind, name, None)
            if name[0] != "_" and (inspect.isroutine(value) or isinstance(value, property)):
                origins.setdefault(name, base)
    return origins


def class_parts(name, kind, described):
    """`described` remembers where each member was first shown, so that it is shown once."""
    if is_made_by_users(kind):
        yield signature_block(name, kind)
    if issubclass(kind, Exception):
        yield f"Extends {' and '.join(f'`{base.__name__}`' for base in kind.__bases__)}."
    yield prose(kind)
    shared = {}
    for member, origin in members_of(kind).items():
        value = getattr(kind, member)
        if (owner := described.setdefault((origin, member, prose(value)), name)) != name:
            shared.setdefault(owner, []).append(f"`{member}`")
            continue
        yield f"### `{name}.{member}`"
        if callable(value):
            yield signature_block(member, value)
        else:
            result = inspect.signature(getattr(origin, member).fget).return_annotation
            yield f"```text\n{member}: {type_text(result)}\n```"
        yield prose(value)
    for owner, members in shared.items():
        yield f"These are as in `{owner}`: {', '.join(members)}."


def module_parts(prefix, module, described):
    values = {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in values.items():
        if inspect.isfunction(value):
            yield from (f"## `{name}`", signature_block(name, value), prose(value))
    classes = {name: value for name, value in values.items() if inspect.isclass(value)}
    for name in sorted(classes, key=lambda name: issubclass(classes[name], Exception)):
        yield f"## `{name}`"
        yield from class_parts(name, classes[name], described)


def page_parts():
    described = {}
    yield OPENING
    yield from module_parts("pc", pc, described)
    modules = {"pc.baselines": pc.baselines, "pc.split": pc.split, "penchant.spark": spark_module()}
    for name, module in modules.items():
        yield from (f"## `{name}`", prose(module))
        yield from module_parts(name, module, described)


if __name__ == "__main__":
    print(*filter(None, page_parts()), sep="\n\n")
