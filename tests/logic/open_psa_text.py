"""Writes Open-PSA text, and random event trees with a plain interpreter as their reference."""

import math
import random
from collections import defaultdict
from itertools import product
from xml.etree import ElementTree


def xml(tag, *children, **attributes):
    """An element. A number among the children is a constant."""
    inner = "".join(c if isinstance(c, str) else f'<float value="{c}"/>' for c in children)
    pairs = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in attributes.items())
    return f"<{tag}{pairs}>{inner}</{tag}>\n"


def basic(name, *value, **attributes):
    return xml("define-basic-event", *value, name=name, **attributes)


def gate(name, formula, **attributes):
    return xml("define-gate", formula, name=name, **attributes)


def events(*names):
    return [xml("event", name=name) for name in names]


def fork(function, **paths):
    return xml("fork", *[xml("path", *paths[s], state=s) for s in paths], functional_event=function)


def tree(name, *start, functions="FG", sequences="AB", more=()):
    return xml(
        "define-event-tree",
        *[xml("define-functional-event", name=own) for own in functions],
        *[xml("define-sequence", name=own) for own in sequences],
        *more,
        xml("initial-state", *start),
        name=name,
    )


def end(name):
    return xml("sequence", name=name)


def random_plant(seed, fractions):
    """Two initiating events over two linked trees, which collect either fractions or formulas."""
    draw, inputs, gates = random.Random(seed), [*"abcde", "h0", "h1"], []
    for name in ("g0", "g1", "g2", "g3", "g4"):
        tag = draw.choice(["and", "or", "or", "atleast", "xor", "nand"])
        chosen = events(*draw.sample(inputs, 2 if tag == "xor" else 3))
        gates.append(gate(name, xml(tag, *chosen, **{"min": 2} if tag == "atleast" else {})))
        inputs.append(name)

    def test():
        state = xml("test-functional-event", name=draw.choice("FGH"), state="s1")
        return xml(draw.choice(["and", "or"]), state, xml("test-initiating-event", name="I"))

    def collected():
        """The instructions of each path of a fork."""
        if fractions:
            p = draw.choice([0.1, 0.25, xml("parameter", name="p"), xml("ite", test(), 0.2, 0.4)])
            rests = [xml("sub", 1, p)] if isinstance(p, float) else []
            shares = draw.choice([[0.5, p], [0.3, 0.3, p], [*rests, p], [0.5, 0.2, 0.3]])
            return [xml("collect-expression", share) for share in shares]
        formula, value = events(draw.choice(inputs[7:]))[0], draw.choice(["true", "false"])
        setting = xml(
            "set-house-event", xml("constant", value=value), name=draw.choice(inputs[5:7])
        )
        extra = draw.choice(["", setting, xml("if", test(), xml("rule", name="R"), setting)])
        sides = [xml("not", formula), formula, events("a")[0]][: draw.choice([1, 2, 2, 3])]
        return [extra + xml("collect-formula", side) for side in sides]

    def branch(functions, ends, branches):
        if not functions or (len(functions) < 3 and draw.random() < 0.25):
            named = [xml("branch", name=name) for name in branches if functions]
            return draw.choice([*map(end, ends), *named, *named])
        paths = [[own, branch(functions[1:], ends, branches)] for own in collected()]
        return fork(functions[0], **{f"s{n}": path for n, path in enumerate(paths)})

    link = xml("define-sequence", xml("event-tree", name="Second"), name="Link")
    named = xml("define-branch", branch("H", ["A", "B", "Link"], []), name="Shared")
    rule = xml("collect-expression", 1) if fractions else xml("collect-formula", *events("g1"))
    data = [basic(name, draw.choice([0.1, 0.3, 0.6])) for name in "abcde"]
    data += [xml("define-house-event", xml("constant", value="true"), name="h0")]
    data += [xml("define-house-event", name="h1"), xml("define-parameter", 0.15, name="p")]
    return xml(
        "opsa-mef",
        *[xml("define-initiating-event", name=name, event_tree="First") for name in "IJ"],
        xml("define-rule", xml("block", rule), name="R"),
        tree(
            "First",
            branch("FGH", ["A", "B", "Link"], ["Shared"]),
            functions="FGH",
            more=[link, named],
        ),
        tree("Second", branch("FGH", "CD", []), functions="FGH", sequences="CD"),
        xml("define-fault-tree", *gates, name="T"),
        xml("model-data", *data),
    )


class Interpreter:
    """Walks every path of a model's text, for one set of failed events after another."""

    def __init__(self, text):
        found = list(ElementTree.fromstring(text).iter())
        self.named = {e.get("name"): e for e in found if e.tag.startswith("define-")}
        self.chances = {n: self.value(self.named[n][0], {}) for n in "abcde"}

    def value(self, element, now):
        name, parts = element.get("name"), [self.value(child, now) for child in element]
        if element.tag in ("event", "parameter"):
            return now[name] if name in now else sum(self.value(e, now) for e in self.named[name])
        return {
            "float": lambda: float(element.get("value")),
            "constant": lambda: element.get("value") == "true",
            "test-initiating-event": lambda: now["initiator"] == name,
            "test-functional-event": lambda: now["states"].get(name) == element.get("state"),
            "and": lambda: all(parts),
            "or": lambda: any(parts),
            "nand": lambda: not all(parts),
            "not": lambda: not parts[0],
            "xor": lambda: sum(parts) % 2,
            "atleast": lambda: sum(parts) >= 2,
            "sub": lambda: parts[0] - parts[1],
            "ite": lambda: parts[1] if parts[0] else parts[2],
        }[element.tag]()

    def paths(self, steps, now, weight=1):
        step, *rest = steps
        name = step.get("name")
        if step.tag == "fork":
            for path in step:
                states = now["states"] | {step.get("functional-event"): path.get("state")}
                yield from self.paths(path, now | {"states": states}, weight)
        elif step.tag == "sequence" and not len(self.named[name]):
            yield name, weight
        elif step.tag == "event-tree":
            yield from self.paths(self.named[name][-1], now | {"states": {}}, weight)
        elif step.tag == "set-house-event":
            yield from self.paths(rest, now | {name: self.value(step[0], now)}, weight)
        elif step.tag == "if":
            yield from self.paths([step[1 if self.value(step[0], now) else 2], *rest], now, weight)
        elif not step.tag.startswith("collect-"):
            yield from self.paths([*self.named.get(name, step), *rest], now, weight)
        elif factor := self.value(step[0], now):
            yield from self.paths(rest, now, weight * factor)

    def outcomes(self, initiator):
        """By sequence, its weight for each set of failed events."""
        found = defaultdict(lambda: defaultdict(float))
        for fails in product([False, True], repeat=len(self.chances)):
            now = {**dict(zip(self.chances, fails)), "initiator": initiator, "states": {}}
            for name, weight in self.paths(self.named["First"][-1], now):
                weights, failed = found[name], frozenset(n for n in self.chances if now[n])
                weights[failed] = min(1, weights[failed] + weight)
        return found

    def chance(self, weights):
        return sum(
            weight * math.prod(p if n in failed else 1 - p for n, p in self.chances.items())
            for failed, weight in weights.items()
        )
