"""The public interface as lines of text. Each line is one promise, which no compatible change takes away."""

import ast
import copy
import inspect
import logging
import re
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa
import python_reference

import parka
from support import ROOT, compiled

RECORD = Path(__file__).with_name("interface.txt")
# The caller allocates these and the library fills them, so they can never change their size.
RESULT_STRUCTS = {"parka_error", "parka_commit", "parka_ingest_totals", "parka_option"}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def without_names(parameters):
    return ", ".join(re.sub(r"(?<=[ *])\w+$", "", each.strip()).strip() for each in parameters.split(","))


def fields_of(body):
    """Names and types."""
    for member in filter(None, map(str.strip, body.split(";"))):
        if callback := re.fullmatch(r"(.*)\(\*(\w+)\)\((.*)\)", member):
            yield callback[2], f"{callback[1]}(*)({without_names(callback[3])})"
            continue
        first, *others = member.split(", ")
        base, first = re.fullmatch(r"(.*?) ?(\*?\w+(?:\[\w+\])?)", first).groups()
        for declarator in (first, *others):
            star, name, size = re.fullmatch(r"(\*?)(\w+)(.*)", declarator).groups()
            yield name, f"{base} {star}{size}".strip()


def c_lines(folder, header):
    text = " ".join(re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL).split())
    for result, name, parameters in re.findall(
        r"(?:(?<!define )PARKA_API|typedef) ([\w *]+?)(parka_\w+)\((.*?)\);", text
    ):
        yield f"c function {result}{name}({without_names(parameters)})"

    shown = []  # For the compiler to work out: a format, and its values.
    for body in re.findall(r"typedef enum \{(.*?)\}", text):
        shown += [(f"c constant {name} = %zu", name) for name in re.findall(r"PARKA_\w+", body)]
    for tag, body, alias in re.findall(r"struct (parka_\w+)? ?\{([^{}]*)\} ?(parka_\w+)?;", text):
        if not (struct := tag or alias):
            continue
        fields = dict(fields_of(body))
        for name in fields.keys() - {"reserved"}:
            shown.append((f"c field {struct}.{name}: {fields[name]} at %zu", f"offsetof({struct}, {name})"))
        if "version" in fields:
            version = f"(({struct}){struct.upper()}_INIT).version"
            shown.append(
                (f"c options {struct} version %zu: {len(fields)} fields, %zu bytes", version, f"sizeof({struct})")
            )
        if struct in RESULT_STRUCTS:
            shown.append((f"c size {struct}: %zu bytes", f"sizeof({struct})"))
    calls = [f'printf("{form}\\n", {", ".join(f"(size_t){value}" for value in values)});' for form, *values in shown]
    source = folder / "layouts.c"
    source.write_text("\n".join([f'#include "{header}"', "#include <stdio.h>", "int main(void) {", *calls, "}", ""]))
    yield from output_of(compiled(source, folder)).splitlines()


def signature_lines(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty and not str(each).startswith("*")]
    yield f"python {name} requires ({', '.join(required)})"
    for position, each in enumerate(parameters):
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"python {name} takes {each.name} at {position}"
        elif each.default is each.empty:
            yield f"python {name} takes {each.replace(annotation=each.empty)}"
        if each.default is not each.empty:
            yield f"python {name} takes {each.name}={each.default!r}"


def class_lines(name, value):
    for base in value.__mro__[1:-1]:
        if not base.__name__.startswith("_") and (base.__module__ == "builtins" or base.__name__ in parka.__all__):
            yield f"python {name} is {base.__name__}"
    if issubclass(value, BaseException):
        return
    # Users build only these. The others come from the package, so may gain fields and change their constructors.
    if name in {
        "HudiTable",
        "Hop",
        "LogFormatter",
        "Monitor",
        "Pipeline",
        "tasks.Executor",
        "tasks.Task",
        "tasks.Worker",
    }:
        yield from signature_lines(name, value)
    for member in {*dir(value), *getattr(value, "__dataclass_fields__", ())}:
        if member.startswith("_") and member not in {"__iter__", "__arrow_c_stream__"}:
            continue
        found = getattr(value, member, None)
        if issubclass(value, logging.Formatter) and member not in vars(value):  # Those are Python's to keep.
            continue
        yield from signature_lines(f"{name}.{member}", found) if callable(found) else [f"python {name}.{member}"]


def python_lines():
    for prefix, module in {"": parka, "ray.": parka.ray, "tasks.": parka.tasks}.items():
        for name in module.__all__:
            value = getattr(module, name)
            yield from (class_lines if inspect.isclass(value) else signature_lines)(prefix + name, value)


def constructor_of(node):
    """A function with the parameters of the class's `__init__`, and no annotations or body. None if it has none."""
    method = next((each for each in node.body if getattr(each, "name", None) == "__init__"), None)
    if method is None:
        return None
    parameters = copy.deepcopy(method.args)
    for each in ast.walk(parameters):
        if isinstance(each, ast.arg):
            each.annotation = None
    return eval(f"lambda {ast.unparse(parameters)}: None")


def plugin_lines():
    """From the source, since importing these modules needs dbt and dlt."""
    for module, file in python_reference.PLUGINS.items():
        for name in python_reference.exported(file):
            known_as = f"{module.removeprefix('parka.')}.{name}"
            yield f"python {known_as}"
            if constructor := constructor_of(python_reference.find(file, name)[1]):
                yield from signature_lines(known_as, constructor)


def table_in(source, name):
    """The text of an array in a file of src/, with its macros expanded."""
    text = output_of("cc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include", ROOT / "src" / source)
    return re.search(rf"\b{name}\[\w*\] = \{{(.*?)\}};", re.sub(r'"\s+"', "", text), re.DOTALL)[1]


def option_lines():
    for spec in re.findall(r"\{(.*?)\}", table_in("table/config/options.c", "specs"), re.DOTALL):
        names = re.findall(r'"((?:hoodie|parka)\.[^"]+)"', spec)
        yield from (f"option {name}" for name in names)
        choices = re.search(r'CHOICE,\s*"(.*?)"', spec)
        yield from (f"option {names[0]}={choice}" for choice in (choices[1].split() if choices else []))
    yield from (f"storage option {name}" for name in re.findall(r'"(\w+)"', table_in("store/s3/settings.c", "known")))
    try:
        parka.read_files(__file__, file_options={"?": ""})
    except parka.BadInputError as refusal:
        yield from (f"file option {name}" for name in re.split(", | and ", str(refusal).partition("there are ")[2]))


def command_lines(program):
    def offered(*words):
        done = subprocess.run([program, "__complete", *words], check=False, capture_output=True, text=True)
        return re.findall(r"^[^\t\n]+", done.stdout, re.MULTILINE)

    for command in offered(""):
        yield from (f"command {command} {verb}".strip() for verb in ["", *offered(command, "")])
        text = output_of(program, "help", command)
        for letter, flag, value in re.findall(r"^  (?:(-\w)(?: \S+)?, )?(--[a-z-]+)( \S)?", text, re.MULTILINE):
            yield from (f"command {command} {name}{' VALUE' * bool(value)}" for name in (letter, flag) if name)
            yield from (
                f"command {command} {flag} {choice}" for choice in (offered(command, flag, "") if value else [])
            )


def report_lines(folder):
    """Python's records have the members of the other reports."""
    parka.write_hudi(folder / "table", pa.table({"id": [1]}), record_key="id")
    yield from (f"report describe {member}" for member in parka.HudiTable(folder / "table").describe())


def current(program):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        c_part = c_lines(folder, ROOT / "include/parka.h")
        return {
            *c_part,
            *python_lines(),
            *plugin_lines(),
            *option_lines(),
            *command_lines(program),
            *report_lines(folder),
        }


def recorded():
    return set(RECORD.read_text().splitlines()) if RECORD.exists() else set()


def listed_breaks(changelog):
    """The promises that the changelog takes back. A row counts only with an upgrade step."""
    sections = re.findall(r"^#+ Removed from the interface\n(.*?)(?=^#|\Z)", changelog, re.MULTILINE | re.DOTALL)
    return set(re.findall(r"^\| `(.+?)` \| [^|\s].* \|$", "".join(sections), re.MULTILINE))


def requires_less(line, present):
    """Whether the line's function has since given defaults to some of its parameters."""
    function, found, names = line.removesuffix(")").partition(" requires (")
    now = (
        each.removesuffix(")").partition(found)[2] for each in present if found and each.startswith(function + found)
    )
    return any(set(each.split(", ")) - {""} <= set(names.split(", ")) for each in now)


def broken(promised, present, changelog=None):
    """The promises that are neither kept nor taken back. An options struct may differ once it has a later version."""
    promised = promised - listed_breaks((ROOT / "CHANGELOG.md").read_text() if changelog is None else changelog)
    versioned = re.compile(r"c options (\w+) version (\d+)")
    newest = {found[1]: int(found[2]) for found in map(versioned.match, present) if found}
    return sorted(
        line
        for line in promised - present
        if not ((found := versioned.match(line)) and newest.get(found[1], 0) > int(found[2]))
        and not requires_less(line, present)
    )
