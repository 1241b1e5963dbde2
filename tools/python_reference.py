"""Writes docs/python-reference.md from the signatures and docstrings of the Python package.

It reads the source and imports nothing of parka's, so it needs no build, and annotations keep their aliases' names.
"""

import ast
import copy
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "python/parka"
PAGE = ROOT / "docs/python-reference.md"
# These import the tool that they plug into, so the tests too know them only from their source.
PLUGINS = {"parka.dbt": PACKAGE / "dbt.py", "parka.dlt": PACKAGE / "dlt/__init__.py"}
MODULES = {
    "parka": PACKAGE / "__init__.py",
    "parka.tasks": PACKAGE / "tasks.py",
    "parka.ray": PACKAGE / "ray.py",
    **PLUGINS,
}
LONGEST_LINE = 100
# The other classes with an `__init__` are only ever results, so their constructors are not shown.
MADE_BY_USERS = ("HudiTable", "Lake", "LogFormatter", "Monitor", "Pipeline")

INTRODUCTION = """\
# Python reference

<!-- Made by tools/python_reference.py. Edit the docstrings in python/parka, and run that script. -->

This page has every public class and function of the package. [The Python package](python.md) shows how to use them.
Names such as `Data`, `Filter` and `Time` in the signatures are explained under [Argument types](#argument-types)."""

Definition = ast.ClassDef | ast.FunctionDef


@cache
def statements(file: Path) -> list[ast.stmt]:
    return ast.parse(file.read_text()).body


def find(file: Path, name: str) -> tuple[Path, Definition] | None:
    """Follows a name through relative imports to its definition. None if it is not the package's."""
    top = statements(file)
    late = [node for block in top if isinstance(block, ast.If) and file.name == "__init__.py" for node in block.body]
    for node in top + late:
        if isinstance(node, Definition) and node.name == name:
            return file, node
        if isinstance(node, ast.ImportFrom) and node.level and node.module and name in (n.name for n in node.names):
            return find(file.parents[node.level - 1] / f"{node.module.replace('.', '/')}.py", name)
    return None


def exported(file: Path) -> list[str]:
    for node in statements(file):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    raise LookupError(f"{file} has no __all__")


def docstring(node: Definition) -> str:
    text = ast.get_docstring(node)
    if not text:
        raise LookupError(f"{node.name} is public, and has no docstring")
    return text


def annotated(body: list[ast.stmt]) -> Iterator[tuple[ast.AnnAssign, str]]:
    """Each public annotated name, with the docstring that follows it, if there is one."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        # A bare `_` is kept: in a dataclass it marks where the keyword-only fields start.
        if isinstance(node, ast.AnnAssign) and not re.match(r"_\w", ast.unparse(node.target)):
            value = following.value if isinstance(following, ast.Expr) else None
            yield node, " ".join(str(value.value).split()) if isinstance(value, ast.Constant) else ""


def code(node: ast.AST) -> str:
    return ast.unparse(node).replace("'", '"')


def parameter(name: str, annotation: ast.expr | None, default: ast.expr | None) -> str:
    return name + (f": {code(annotation)}" if annotation else "") + (f" = {code(default)}" if default else "")


def parameters(function: ast.FunctionDef) -> list[str]:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    listed = [parameter(each.arg, each.annotation, default) for each, default in zip(positional, defaults, strict=True)]
    if given.posonlyargs:
        listed.insert(len(given.posonlyargs), "/")

    if given.vararg:
        listed.append(parameter(f"*{given.vararg.arg}", given.vararg.annotation, None))
    elif given.kwonlyargs:
        listed.append("*")
    for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        listed.append(parameter(each.arg, each.annotation, default))
    if given.kwarg:
        listed.append(parameter(f"**{given.kwarg.arg}", given.kwarg.annotation, None))
    return [text for text in listed if text not in ("self", "cls")]


def signature(name: str, function: ast.FunctionDef) -> str:
    result = code(function.returns) if function.returns else "None"
    if "property" in map(code, function.decorator_list):
        return f"{name}: {result}"

    listed, end = parameters(function), ")" if function.name == "__init__" else f") -> {result}"
    line = f"{name}({', '.join(listed)}{end}"
    if len(line) <= LONGEST_LINE:
        return line
    return "\n".join([f"{name}(", *(f"    {text}," for text in listed), end])


def fenced(text: str) -> str:
    return f"```pyi\n{text}\n```"


def field_line(field: ast.AnnAssign, comment: str) -> str:
    """Shows `field(default=0, ...)` as its default."""
    default = field.value
    if isinstance(default, ast.Call) and code(default.func) == "field":
        default = next((keyword.value for keyword in default.keywords if keyword.arg == "default"), None)
    return parameter(code(field.target), field.annotation, default) + (f"  # {comment}" if comment else "")


def with_private_bases(file: Path, node: ast.ClassDef) -> ast.ClassDef:
    """A base class that users cannot name gives its members to the class. A public one stays a base."""
    flat = copy.copy(node)
    flat.bases = []
    for base in node.bases:
        found = find(file, code(base))
        if found and isinstance(found[1], ast.ClassDef) and found[1].name not in exported(MODULES["parka"]):
            flat.body = flat.body + with_private_bases(found[0], found[1]).body
        elif code(base) != "ABC":
            flat.bases.append(base)
    return flat


def function_section(level: str, name: str, function: ast.FunctionDef) -> list[str]:
    return [f"{level} `{name}`", fenced(signature(name, function)), docstring(function)]


def class_section(name: str, file: Path, node: ast.ClassDef) -> list[str]:
    node = with_private_bases(file, node)
    methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
    lines = [field_line(*field) for field in annotated(node.body)]

    parts = [f"### `{name}`"]
    if node.name in MADE_BY_USERS:
        parts += [fenced(signature(name, method)) for method in methods if method.name == "__init__"]
    if node.bases or lines:
        heading = f"class {name}({', '.join(map(code, node.bases))})" if node.bases else f"class {name}"
        parts.append(fenced("\n    ".join([f"{heading}:", *lines]) if lines else heading))
    parts.append(docstring(node))

    for method in methods if file not in PLUGINS.values() else ():  # Only its tool calls a plugin's.
        if not method.name.startswith("_"):
            parts += function_section("####", f"{node.name}.{method.name}", method)
    return parts


def module_section(module: str, file: Path) -> list[str]:
    definitions = []
    for name in exported(file):
        found = find(file, name)
        if found is None:
            raise LookupError(f"{module} exports {name}, whose definition was not found")
        definitions.append(found)

    def rank(found: tuple[Path, Definition]) -> int:
        """The handle, the functions, the other classes, and then the errors and warnings."""
        node = found[1]
        if node.name.endswith(("Error", "Warning")):
            return 3
        return 0 if node.name == "HudiTable" else 1 if isinstance(node, ast.FunctionDef) else 2

    definitions.sort(key=rank)
    names = [f"{module}.{node.name}" for _, node in definitions]
    contents = ",\n".join(f"[`{name.rpartition('.')[2]}`](#{name.replace('.', '').lower()})" for name in names)
    parts = [f"## Module `{module}`", ast.get_docstring(ast.Module(statements(file), [])) or "", contents]
    for name, (source, node) in zip(names, definitions, strict=True):
        if isinstance(node, ast.ClassDef):
            parts += class_section(name, source, node)
        else:
            parts += function_section("###", name, node)
    return parts


def argument_types(reference: str) -> list[str]:
    """The type aliases that the signatures use, directly or through another alias."""
    aliases = {
        code(node.target): (code(node.value), meaning)
        for file in sorted(PACKAGE.glob("*.py"))
        for node, meaning in annotated(statements(file))
        if node.value and code(node.annotation) == "TypeAlias"
    }
    waiting = set(re.findall(r"\w+", " ".join(re.findall(r"```pyi(.*?)```", reference, re.DOTALL))))
    used: set[str] = set()
    while names := (waiting & aliases.keys()) - used:
        used |= names
        waiting = {word for name in names for word in re.findall(r"\w+", aliases[name][0])}

    rows = [[f"`{name}`", f"`{aliases[name][0]}`".replace("|", "\\|"), aliases[name][1]] for name in sorted(used)]
    table = [["Name", "Stands for", "Meaning"], ["---"] * 3, *rows]
    return ["## Argument types", "\n".join(f"| {' | '.join(cells)} |" for cells in table)]


def page() -> str:
    reference = "\n\n".join(part for module, file in MODULES.items() for part in module_section(module, file))
    text = "\n\n".join([INTRODUCTION, reference, *argument_types(reference)]) + "\n"
    return re.sub(r"docs/([\w-]+\.md)", r"[\g<0>](\1)", text)


if __name__ == "__main__":
    PAGE.write_text(page())
