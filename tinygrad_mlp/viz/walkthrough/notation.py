"""A kernel's formulas, rewritten in the user's names, with the value behind each name."""

import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...engine.inspection import formulas
from ..graph.capture import Use, Vertex, key_text
from ..graph.replay import intermediate_values
from ..numbers import number

# A name, unless it is a function, a method, a keyword argument or the e of 1e-5.
NAME = re.compile(r"(?<![A-Za-z0-9_.])([A-Za-z_][A-Za-z0-9_]*)(?![A-Za-z0-9_(]|=\S)")
FUNCTION = re.compile(r"(\w+)\(")
POINTWISE = {"abs", "cos", "cosh", "exp", "floor", "ln", "max", "min", "sigmoid", "sign", "sin"}
POINTWISE |= {"sinh", "sqrt", "tanh"}
SUM_OF_PRODUCTS = re.compile(r"[a-z_]+ᵀ?( [@+] [a-z_]+ᵀ?)*")
ACROSS_ENTRIES = re.compile(r"[@ᵀΣ\[]|\bkey\b")

# What a beginner may not have met.
GLOSSARY = {
    "@": "@ is the matrix product: (A @ B)[i, j] = A[i, 0] · B[0, j] + A[i, 1] · B[1, j] + …",
    "ᵀ": "ᵀ swaps rows and columns: Aᵀ[i, j] = A[j, i].",
    "Σ": "Σ stands for a sum of entries.",
    "Φ": "Φ is the distribution function of the standard normal distribution.",
    r"softmax\(": "softmax takes exp of each number in a row, and divides by the row's sum.",
    r"\[labels\]": "The square brackets take from each row the entry that its label points to.",
    r"\(\w+ ([<>≤]|==)": "A comparison counts as 1 where it holds, and else as 0.",
    r"sum_over_rows\(": "sum_over_rows adds the rows together, which leaves one number a column.",
    r"outer\(": "outer makes a matrix of all products: outer(a, b)[i, j] = a[i] · b[j].",
    r"broadcast\(": "broadcast repeats an array until it has the shape that is needed.",
    r"zeros_with\(": "zeros_with starts from zeros, and adds the values in the indexed places.",
    r"split\(|unstack\(": "Each piece gets the part of the gradient that lies where the piece lay.",
}


class Symbol(NamedTuple):
    """A name in a formula. With a sign, it stands for the tensor's gradient ∇ or tangent d."""

    name: str
    value: Any  # an array, or None if it is not known
    sign: str = ""


Formula: TypeAlias = list[str | Symbol]


class Equation(NamedTuple):
    """A formula's right-hand side, with all that is needed to work it out."""

    formula: Formula
    definitions: list[tuple[Symbol, Formula]]  # of the intermediate values in it
    uses: list[Symbol]  # every name in those two but the incoming gradient
    notes: list[str]
    is_pointwise: bool  # each entry follows from the same entry of each name


class Notation:
    """The names of one operation."""

    def __init__(self, vertex: Vertex) -> None:
        kernel, options = vertex.source.kernel, vertex.source.options or {}
        self.formulas = formulas(kernel)
        self.result = Symbol(vertex.label, vertex.value)
        self.operands: list[Symbol] = []
        self.settings = [
            f"{name} = {key_text(vertex) if name == 'key' else value}"
            for name, value in options.items()
            if not callable(value)
        ]
        self.arguments: dict[str, Formula] = {}
        for position, operand in enumerate(vertex.operands):
            if isinstance(operand, Vertex):
                self.operands.append(Symbol(operand.label, operand.value))
            meaning = self.operands[-1] if isinstance(operand, Vertex) else _literal(operand)
            parts = self.arguments.setdefault(_argument(Use(vertex, position).role), [])
            parts += [", ", meaning] if parts else [meaning]
        self.meanings: dict[str, Formula] = {**self.arguments, "y": [self.result]}
        values = intermediate_values(vertex) if self.formulas.definitions else {}
        taken = {symbol.name for symbol in (self.result, *self.operands)}
        self.defined: dict[str, Symbol] = {}
        for name in self.formulas.definitions:
            value = np.asarray(values[name]) if name in values else None
            self.defined[name] = Symbol(name + "′" * (name in taken), value)
            self.meanings[name] = [self.defined[name]]

    def value(self) -> Equation | None:
        """How the result is computed, if the docstring says so."""
        left, _, right = self.formulas.value.partition(" = ")
        return self._equation(right, self.meanings) if left == "y" else None

    def derivative(self, role: str, incoming: Symbol) -> Equation | None:
        """The rule for one operand as a formula, if the docstring has it."""
        text = self.formulas.gradients.get(_argument(role))
        return None if text is None else self._equation(text, {**self.meanings, "g": [incoming]})

    def product_rule(self, role: str, tangent: Symbol) -> Equation | None:
        """In a sum of matrix products, an operand's tangent takes its place in its own term."""
        text = self.formulas.value.removeprefix("y = ")
        is_plain = SUM_OF_PRODUCTS.fullmatch(text) and not self.formulas.definitions
        if not is_plain or NAME.findall(text).count(role) != 1:
            return None
        (term,) = (term for term in text.split(" + ") if role in NAME.findall(term))
        equation = self._equation(term, {**self.meanings, role: [tangent]})
        return equation._replace(uses=[x for x in equation.uses if x is not tangent])

    def legend(self, code: str) -> list[tuple[str, Formula]]:
        """The names in a piece of Python that the user knows under other names."""
        known: dict[str, Formula] = {**self.meanings, "g": [Symbol(self.result.name, None, "∇")]}
        used = [name for name in dict.fromkeys(NAME.findall(code)) if name in known]
        return [(name, known[name]) for name in used if _as_text(known[name]) != name]

    def _equation(self, text: str, meanings: dict[str, Formula]) -> Equation:
        def rewritten(text: str) -> Formula:
            pieces = enumerate(NAME.split(text.replace("-", "−")))
            return [x for i, p in pieces if p for x in (meanings.get(p, [p]) if i % 2 else [p])]

        texts, definitions = [text], []
        for name, definition in reversed(self.formulas.definitions.items()):
            if any(name in NAME.findall(other) for other in texts):
                texts.append(definition)
                definitions.append((self.defined[name], rewritten(definition)))
        whole = " ".join(texts)
        # A key's index arrays are operands of their own.
        names = ["arrays" if name == "key" else name for name in NAME.findall(whole) if name != "g"]
        uses = {
            x.name: x for name in names for x in meanings.get(name, []) if isinstance(x, Symbol)
        }
        is_pointwise = set(FUNCTION.findall(text)) <= POINTWISE and not ACROSS_ENTRIES.search(text)
        notes = [note for pattern, note in GLOSSARY.items() if re.search(pattern, whole)]
        return Equation(rewritten(text), definitions[::-1], [*uses.values()], notes, is_pointwise)


def _as_text(formula: Formula) -> str:
    return "".join(part if isinstance(part, str) else part.sign + part.name for part in formula)


def _argument(role: str) -> str:
    """The kernel's argument that an operand belongs to: for pieces[1], that is pieces."""
    return role.partition("[")[0]


def _literal(operand: float | None) -> str:
    """A plain number in a formula. None is a bias that was left out."""
    text = number(float(operand or 0))
    return f"({text})" if text.startswith("−") else text
