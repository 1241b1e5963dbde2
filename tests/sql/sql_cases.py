"""Makes the cases of a family: its fixed ones, and seeded ones from its templates. `families` describes the data."""

import importlib
import random
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import families
from families import Ordered, Template, common

SLOT = re.compile(r"\{([a-z][a-z_0-9|]*)([!*]?)(?::(\w+))?\}")
# One has daylight saving time, and the other an offset that is no whole number of hours.
OTHER_ZONES = ("America/Los_Angeles", "Asia/Kolkata")
DEPTH = 3
# Stands before the number of a column, so that cases which share a query can each get names of their own.
_COLUMN = "\0"


def is_query(text):
    return re.match(r"(select|with|values|from)\b", text, re.IGNORECASE) is not None


def values(rows, names):
    return f"VALUES {', '.join('(' + ', '.join(row) + ')' for row in rows)} t({', '.join(names)})"


@dataclass(frozen=True)
class Case:
    body: str
    columns: tuple[str, ...] = ()  # The values of the one row that an expression reads.
    zone: str = "UTC"
    template: Template = field(default=Template("(fixed)"), compare=False)

    @classmethod
    def of_text(cls, text):
        zone, body = re.fullmatch(r"(?:SET TIME ZONE '(.*?)';)?(.*)", text.strip(), re.DOTALL).groups()
        template = Template("(fixed)", ordered=isinstance(text, Ordered))
        return cls(re.sub(r"\s*\n\s*", " ", body.strip()), (), zone or "UTC", template)

    @cached_property
    def is_query(self):
        return is_query(self.body)

    @cached_property
    def has_own_rows(self):
        return self.is_query or " from values" in self.body.lower()

    def expression(self, prefix):
        return self.body.replace(_COLUMN, prefix)

    def column_names(self, prefix):
        return [f"{prefix}{number}" for number in range(1, len(self.columns) + 1)]

    @cached_property
    def sql(self):
        """A query, or what makes one after the word SELECT."""
        source = f" FROM {values([self.columns], self.column_names('c'))}" if self.columns else ""
        return self.expression("c") + source

    @cached_property
    def text(self):
        """The one line that names the case. `of_text` reads it."""
        return self.sql if self.zone == "UTC" else f"SET TIME ZONE '{self.zone}'; {self.sql}"


@cache
def family(name):
    return importlib.import_module(f"families.{name}")


@cache
def sorts_of(name):
    own = family(name).SORTS if name != "common" else {}
    return {sort: [*common.SORTS.get(sort, ()), *own.get(sort, ())] for sort in common.SORTS | own}


@cache
def fillers(*names):
    """For each sort, the templates of these families that give it, each with the sorts that it sees."""
    found = defaultdict(list)
    for name in ("common", *names):
        for template in family(name).TEMPLATES:
            if template.gives and not template.ulps and not is_query(template.text) and not is_grouped(template):
                found[template.gives].append((template, sorts_of(name)))
    return dict(found)


def is_grouped(template):
    return any(sort == "rows" or mark == "*" for sort, mark, _ in SLOT.findall(template.text))


class Builder:
    """Fills the slots of one case."""

    def __init__(self, chance, inner, column_share):
        self.chance, self.inner, self.column_share = chance, inner, column_share
        self.columns = []
        self.group_size = chance.choice((1, 2, 3, 4, 4, 5, 6))
        self.group = {"id": [str(number + 1) for number in range(self.group_size)]}

    def pick(self, choices, sorts):
        """A sort that stands for no other, and one of its values."""
        sort = self.chance.choice(choices.split("|"))
        value = self.chance.choice(sorts[sort])
        return self.pick(other[1], sorts) if (other := SLOT.fullmatch(value)) else (sort, value)

    def group_column(self, sort, sorts):
        # Drawing from a few values makes ties likely.
        pool = [value for value in sorts[sort] if not SLOT.fullmatch(value)]
        few = self.chance.choices(pool, k=self.group_size + 1) + [value for value in pool if "(NULL AS" in value][:1]
        name = f"c{len(self.group)}"
        self.group[name] = self.chance.choices(few, k=self.group_size)
        return name

    def operand(self, slot, sorts, depth):
        sort, value = self.pick(slot[1], sorts)
        before, after = slot.string[: slot.start()], slot.string[slot.end() :]
        if slot[2] == "*":
            return self.group_column(sort, sorts)
        if slot[2] != "!":
            if depth > 1 and sort in self.inner and self.chance.random() < 0.5:
                template, its_sorts = self.chance.choice(self.inner[sort])
                nested = self.fill(template, its_sorts, depth - 1)
                return nested if before.endswith(("(", ", ")) and after.startswith((")", ",")) else f"({nested})"
            if self.chance.random() < self.column_share:
                self.columns.append(value)
                return f"{_COLUMN}{len(self.columns)}"
            if self.chance.random() < 0.02:
                return "NULL"
        # Two minus signs would start a comment.
        return f"({value})" if value.startswith("-") and before.endswith("-") else value

    def fill(self, template, sorts, depth):
        labelled = {}

        def filled(slot):
            if slot[1] == "rows":
                return slot[0]
            label = slot[3] or slot.start()
            if label not in labelled:
                labelled[label] = self.operand(slot, sorts, depth)
            return labelled[label]

        return SLOT.sub(filled, template.text)


def generated(name, template, seed, inner, depth):
    """The case depends on the template's text, and not on its place among the others."""
    chance = random.Random(f"{seed} {template.text}")
    grouped, whole = is_grouped(template), is_query(template.text)
    builder = Builder(chance, inner, 0 if grouped or whole else chance.choice((0, 0.5, 1, 1)))
    body = builder.fill(template, sorts_of(name), depth)
    rows = values(zip(*builder.group.values(), strict=True), builder.group)
    if whole:
        body = body.replace("{rows}", rows)
    elif grouped:
        body += f" FROM {rows}" + (" WHERE id < 0" if chance.random() < 0.08 else "")
    case = replace(Case.of_text(body), columns=tuple(builder.columns), template=template)
    if re.search("time|date", case.sql, re.IGNORECASE) and chance.random() < 0.4:
        return replace(case, zone=chance.choice(OTHER_ZONES))
    return case


def distinct(cases):
    return list({case.text: case for case in cases}.values())


def kept_cases(name):
    """The cases whose answers are kept. Only common templates are nested, so a new template changes no other case."""
    data = family(name)
    seeded = (
        generated(name, template, number, fillers(), DEPTH if number % 3 == 2 else 1)
        for template in data.TEMPLATES
        for number in range(template.cases)
    )
    return distinct([*seeded, *map(Case.of_text, [*data.EXAMPLES, *data.QUERIES])])


def fresh_cases(templates, count, seed, nested=families.NAMES):
    """`count` distinct cases of the pairs of a family's name and a template, or fewer if these have no more."""
    found, inner = {}, fillers(*nested)
    # A template comes up as often as it has kept cases, since those with more have more to tell apart.
    turns = [(name, template) for name, template in templates for _ in range(template.cases)]
    chance = random.Random(seed)
    chance.shuffle(turns)
    for number in range(count * 3 if turns else 0):
        name, template = turns[number % len(turns)]
        depth = chance.randint(1, DEPTH)
        case = generated(name, template, f"{seed} {number}", inner, depth)
        found[case.text] = case
        if len(found) == count:
            break
    return list(found.values())
