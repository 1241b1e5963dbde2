"""docs/python-reference.md is current, and has all that the imported package offers."""

import inspect
import re

import python_reference

import parka


def test_the_page_is_current():
    assert python_reference.PAGE.read_text() == python_reference.page(), "run: python tools/python_reference.py"


def test_the_page_has_every_public_name_and_parameter():
    """The tool reads the source, so the imported package is a second opinion."""
    sections = dict(re.findall(r"^###+ `(.*?)`\n(.*?)(?=^#)", python_reference.page(), re.DOTALL | re.MULTILINE))
    public = {}
    for module in (parka, parka.tasks, parka.ray):
        for name in module.__all__:
            public[f"{module.__name__}.{name}"] = value = getattr(module, name)
            # What a class inherits from a public one is described there.
            for base in getattr(value, "__mro__", ()):
                if base is value or (base.__module__.startswith("parka") and base.__name__ not in parka.__all__):
                    members = {each: getattr(base, each) for each in vars(base) if not each.startswith("_")}
                    public |= {
                        f"{name}.{each}": member
                        for each, member in members.items()
                        if (inspect.isroutine(member) and not inspect.ismethoddescriptor(member))
                        or isinstance(member, property)
                    }
    assert sections.keys() == public.keys() | {"parka.dbt.Plugin", "parka.dlt.Lake"}

    for name, value in public.items():
        if inspect.isroutine(value):
            wanted = [each for each in inspect.signature(value).parameters if each != "self"]
            assert re.findall(r"(\w+): ", sections[name].split("```")[1]) == wanted, name
