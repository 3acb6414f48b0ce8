"""Parsing what the printer wrote gives the tree that it was given."""

import random

import pytest

import bnet
from bnet.printing import trees
from bnet.printing.formatter import formatted
from bnet.printing.printer import Described, paragraphs, printed, statement_text
from bnet.syntax import tree
from bnet.syntax.parser import parse
from bnet.syntax.source import Source
from bnet.syntax.spelling import RESERVED
from bnet.syntax.tree import Operation, Token

NAMES = [
    "A",
    "b_1",
    "Été",
    "日本",
    "e5",
    "inf",
    "a b",
    "a.b",
    "T[1]",
    "x,y",
    "#",
    "{",
    "1",
    "-",
    "",
]
NAMES += ['say "no"', "back\\", "two\nlines", "\x1b", "*", "?", *sorted(RESERVED)]
NAMES += ["step", "within", "bins", "like", "use", "from", "with", "decision", "utility", "worth"]
NAMES += ["whole"]
NUMBERS = ["0", "1", "2.", ".5", "0.25", "1e-3", "1.E+2", "5%"]
SIGNS = {"add": "+-", "multiply": "*/", "compare": ["=", "!=", "<", "<=", ">", ">="]}
SIZES = {"or": 3, "and": 3, "in": 2, "power": 2, "labelled": 2, "range": 3, "group": 3}


class Trees:
    """Any tree that the grammar has a text for, whether or not it means something."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def some(self, make, least=0, most=2):
        return tuple(make() for _ in range(self.rng.randint(least, most)))

    def maybe(self, make):
        return make() if self.rng.random() < 0.4 else None

    def name(self):
        return Token("NAME", self.rng.choice(NAMES))

    def reference(self, depth=1):
        def piece():
            indices = self.some(lambda: self.expression(depth - 1)) if depth else ()
            return Operation("member", indices, (self.name(),)) if indices else self.name()

        pieces = self.some(piece, 1)
        return Operation("path", pieces) if pieces[1:] else pieces[0]

    def expression(self, depth=3):
        rng = self.rng
        kind = rng.choice([*SIGNS, *SIZES, "not", "sign", "call", "reference", *["leaf"] * 4])
        if kind == "leaf" or depth <= 0:
            word = trees.word(rng.choice(["rest", "uniform", "?"]))
            return rng.choice([self.name(), word, *[Token("NUMBER", rng.choice(NUMBERS))] * 3])
        if kind == "reference":
            return self.reference(depth)
        least, most = {"not": (1, 1), "sign": (1, 1), "call": (0, 2)}.get(
            kind, (2, SIZES.get(kind, 3))
        )
        operands = self.some(lambda: self.expression(depth - 1), least, most)
        if kind in SIGNS:
            marks = [rng.choice(SIGNS[kind]) for _ in operands[1:]]
        else:
            marks = {"not": ["not"], "sign": rng.choice("+-"), "call": ["f"]}.get(kind, [])
        return Operation(kind, operands, tuple(map(trees.word, marks)))

    def head(self):
        def index():
            return tree.Index(self.expression(1), self.maybe(self.name))

        segments = self.some(lambda: tree.Segment(self.name(), self.some(index)), 1)
        name = Token("NAME", ".".join(segment.name.text for segment in segments))
        return tree.Head(name, segments if segments[1:] or segments[0].indices else ())

    def row(self, labels=0):
        def cell():
            return self.rng.choice([self.expression(2), *map(trees.word, ["*", "else"])])

        return tree.Row(self.some(cell, 0, labels), self.some(cell, 1), self.maybe(self.expression))

    def body(self):
        causes = self.some(lambda: trees.infix(self.expression(), ":", self.expression(1)), 1, 4)
        return self.rng.choice(
            [
                tree.Condition(self.expression()),
                tree.Equation(self.expression()),
                tree.Rows([self.row()], False),
                tree.Rows(list(self.some(lambda: self.row(2), 0, 3)), True),
                trees.one_row(trees.call(self.rng.choice(["noisy_or", "noisy_max"]), *causes)),
            ]
        )

    def states(self):
        def state():
            valued = Operation("valued", (self.name(), self.expression(1)))
            return self.rng.choice([valued, self.expression(1)])

        whole = self.some(lambda: trees.word("whole"), 0, 1)
        return Operation(self.rng.choice(["group", "bins"]), self.some(state, 1), whole)

    def statement(self):
        rng, some, maybe, expression = self.rng, self.some, self.maybe, self.expression
        match rng.randrange(8):
            case 0:
                return tree.Title(self.name())
            case 1:
                items = some(lambda: tree.Item(expression(), maybe(expression)), 1)
                return tree.Parameter(self.head(), items)
            case 2:
                bindings = some(lambda: tree.Binding(self.reference(), expression()))
                return tree.Use(self.head(), self.name(), bindings)
            case 3:
                call = tree.Operation("call", some(expression, 1), (Token("NAME", "P"),))
                parts, bar = (call, *some(expression, 1)), Token("VBAR", "|")
                question = rng.choice([call, tree.Operation("conditioned", parts, (bar,))])
                return tree.Expect(
                    rng.choice([question, expression()]), expression(), maybe(expression)
                )
        role = rng.choice(["node", "decision", "utility"])
        return tree.Declaration(
            self.head(),
            maybe(self.states),
            some(self.reference),
            maybe(self.body) if role == "decision" else self.body(),
            role,
            maybe(self.reference),
            rng.choice(["", self.name().text]),
            some(lambda: self.name().text),
        )


def shape(item):
    """A tree without its places, and without the signs that its kinds imply."""
    if isinstance(item, Token):
        return item.text, item.type in ("NAME", "NUMBER") and item.type
    if isinstance(item, Operation):
        marks = [] if item.type in (*SIZES, "path", "valued") else item.marks
        marks = item.marks if item.type == "group" else marks
        return item.type, shape(item.operands), [mark.text for mark in marks]
    if hasattr(item, "_fields"):
        kept = [own for key, own in item._asdict().items() if key not in ("start", "end", "close")]
        return type(item), shape(kept)
    return list(map(shape, item)) if isinstance(item, tuple | list) else item


def parsed(text, bulk=False):
    program = parse(source := Source(text), bulk)
    assert not source.faults, text
    statements = sorted([own for kind in program[:5] for own in kind], key=lambda own: own.start)
    return [Described(own, program.descriptions.get(own.start, "")) for own in statements]


@pytest.mark.parametrize("seed", range(4))
def test_a_printed_tree_parses_as_itself(seed):
    make = Trees(seed)
    for _ in range(40):
        section = make.some(lambda: Described(make.statement(), make.name().text), 1, 5)
        text = "".join(paragraphs([section]))
        assert shape(parsed(text)) == shape(section), text


@pytest.mark.parametrize("seed", range(2))
def test_the_formatter_leaves_what_the_printer_wrote(seed):
    make = Trees(seed)
    for _ in range(100):
        text = statement_text(make.statement()) + "\n"
        assert formatted(text, parse(Source(text), bulk=True)) == text


def test_plain_numbers_print_as_their_rows_do():
    text = 'node A (x, "y z") ~ 1 ,0\nnode B (y, n) given A, A {\n x,-1: .5,0.5  worth\t2\n'
    text += '"y z" , 10%:uniform # no\n}'
    whole, apart = parsed(text, bulk=True), parsed(text)
    assert all(isinstance(own.statement.body, tree.Numbers) for own in whole)
    assert "".join(paragraphs([whole])) == "".join(paragraphs([apart]))


@pytest.mark.parametrize(
    "text",
    ["(a - b) * c", "a - (b - c)", "a / (b * c)", "(-a)^2", "-a^2", "(a^b)^c", "a^b^c", "a^-b"],
)
def test_only_the_brackets_that_matter_are_printed(text):
    assert printed(trees.filled(text, **{own: trees.name(own) for own in "abc"})) == text
    assert printed(trees.template(f"(({text}))").value) == text


@pytest.mark.parametrize("value", [0.1, -2.5, 1e-300, 1e22, 1 / 3, 123456789012345680.0])
def test_a_number_reads_back_as_itself(value):
    square = printed(trees.infix(trees.number(value), "^", trees.number(0)))
    text = f"param x = {printed(trees.number(value))}\nparam one = {square}\nnode A (a) ~ 1"
    assert dict(bnet.loads(text).parameters) == {"x": value, "one": 1}
