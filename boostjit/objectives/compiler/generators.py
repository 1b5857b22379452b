"""Rewriting `sum(x for ...)` as `sum([x for ...])`, since Numba has no generator expressions.

Bytecode differs between versions of Python, so this works on the source, where that is available.
"""

import ast
import dis
import linecache
from collections.abc import Iterator
from types import CodeType

# These read all the items in order, so they can't tell a list from a generator.
_CONSUMERS = ("sum", "max", "min")
_CALLING_OPCODES = ("LOAD_METHOD", "LOAD_ATTR", "PUSH_NULL", "EXTENDED_ARG")


class _ListComprehensions(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        is_consumer = isinstance(node.func, ast.Name) and node.func.id in _CONSUMERS
        if is_consumer and node.args and isinstance(items := node.args[0], ast.GeneratorExp):
            node.args[0] = ast.copy_location(ast.ListComp(items.elt, items.generators), items)
        return node


def has_generators(code: CodeType) -> bool:
    return any(each.co_name == "<genexpr>" for each in _with_inner_code(code))


def without_generators(code: CodeType) -> CodeType:
    """Return `code` with list comprehensions, or unchanged if its source is gone or has changed."""
    source = "".join(linecache.getlines(code.co_filename))
    try:
        as_written = compile(source, code.co_filename, "exec", dont_inherit=True)
        tree = _ListComprehensions().visit(ast.parse(source))
        rewritten = compile(tree, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return code
    for old, new in zip(_namesakes(as_written, code), _namesakes(rewritten, code), strict=False):
        if _contents(old) == _contents(code):
            return new if new.co_freevars == code.co_freevars else code
    return code


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _namesakes(module: CodeType, code: CodeType) -> list[CodeType]:
    """Return the functions in `module` with the name and the first line of `code`."""
    place = (code.co_name, code.co_firstlineno)
    return [
        each for each in _with_inner_code(module) if (each.co_name, each.co_firstlineno) == place
    ]


def _contents(code: CodeType) -> list[object]:
    """Return what `code` computes. How it calls a module's function depends on the code around."""
    return [
        (instruction.opname, instruction.argval)
        for each in _with_inner_code(code)
        for instruction in dis.get_instructions(each)
        if instruction.opname not in _CALLING_OPCODES and not _is_address(instruction)
    ] + [each.co_names for each in _with_inner_code(code)]


def _is_address(instruction: dis.Instruction) -> bool:
    return instruction.opcode in dis.hasjrel or isinstance(instruction.argval, CodeType)
