"""Every mechanical change to the solution is caught: a sign, an operator, a dropped transpose."""

import ast
import copy

import pytest

from tinygrad_mlp.workshop.folder import ENGINE, HANDOUT

TREE = ast.parse((HANDOUT / ENGINE).read_text("utf-8"))
OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Mult],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.Sub],
    ast.MatMult: [ast.Mult],
}
COMPARISONS = {
    ast.Gt: ast.Lt,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
}
NAMES = {
    "sum": "mean",
    "mean": "sum",
    "max": "min",
    "maximum": "minimum",
    "zeros": "ones",
    "ones": "zeros",
}


def changes(node):
    """What may stand in the node's place."""

    def changed(**fields):
        other = copy.copy(node)
        vars(other).update(fields)
        return other

    match node:
        case ast.BinOp(left, op, right):
            yield from (changed(op=other()) for other in OPERATORS[type(op)])
            yield from (left, right)
            if isinstance(op, ast.Sub | ast.Div | ast.MatMult):
                yield changed(left=right, right=left)
        case ast.Compare(ops=[op]):
            yield changed(ops=[COMPARISONS[type(op)]()])
        case ast.UnaryOp(operand=inner) | ast.Attribute(value=inner, attr="T"):
            yield inner
        case ast.Attribute(attr=name) if name in NAMES:
            yield changed(attr=NAMES[name])
        case ast.Constant(value=bool(value)):
            yield changed(value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield changed(value=value + 1)
        case ast.Expr(value=ast.Call()):
            yield ast.Pass()


def mutants(step):
    for function in ast.walk(TREE):
        title = ast.get_docstring(function) if isinstance(function, ast.FunctionDef) else None
        for node in ast.walk(function) if title and title.startswith(f"Step {step}.") else ():
            for other in changes(node):
                name = f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(other)}"
                yield name, ast.unparse(copy.deepcopy(TREE, {id(node): other}))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("step", range(1, 14))
def test_each_change_fails_its_step(step, tmp_path, first_failure):
    failed = {}
    for name, source in mutants(step):
        (tmp_path / ENGINE).write_text(source, "utf-8")
        failed[name], _ = first_failure(tmp_path / ENGINE, [step])
    assert failed
    assert [name for name in failed if failed[name] != step] == []
