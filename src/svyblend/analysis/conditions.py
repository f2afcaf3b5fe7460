"""Conditions on respondents, such as `sex == 'Female' and age >= 18`. They are read, never run.

A comparison with a missing answer is unknown, as in SQL: neither it nor its opposite holds.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from svyblend.analysis.operands import Operand, as_times
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Flags, Floats
from svyblend.readers.cells import cell_text, key_of, number_in

MAX_LENGTH, MAX_DEPTH = 5000, 100
_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*"|\u2018[^’]*’|“[^”]*”)|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w))"""
    r"|(?P<name>`[^`]+`|\w[\w.]*)|(?P<sign>%in%|&&|\|\||[<>=!~]=|<>|\S)"
)
# The spellings of R, Stata, SPSS and SQL.
_SIGNS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not", "%in%": "in"}
_SIGNS |= {"=": "==", "<>": "!=", "~=": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "−": "-"}
_SIGNS |= {sign: sign for sign in [*"()[],+-*/<>", "==", "!=", "<=", ">="]}
_WORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "true": "1", "false": "0"}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_SYNTAX = (
    "Write it as in sex == 'Female' and (age >= 18 or region in ['North', 'East']) and not missing(income). "
    "Put answers in quotes, and a column's name in `backticks` if it has spaces."
)
_UNKNOWN = 0.5
"""Between false and true, so that `and` is the minimum, `or` the maximum and `not` the complement."""


class Condition:
    """A condition that has been read. Bad syntax raises InputError, with `place` as its file."""

    def __init__(self, text: str, place: str | None = None) -> None:
        self.text, self.place = text, place
        if not isinstance(text, str):
            raise InputError(Problem("condition-invalid", "A condition must be text.", _SYNTAX, place))
        if len(text) > MAX_LENGTH:
            message = f"A condition has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
            raise InputError(Problem("too-large", message, "List answers with `in`.", place))
        self._names: list[str] = []
        try:
            source = " ".join(self._translated(token) for token in _TOKEN.finditer(text))
            self._tree = ast.parse(source, mode="eval").body
            self._check(self._tree, 0)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error("cannot be read.", _SYNTAX) from None

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(self._names))

    def holds(self, column: Callable[[str], Operand], *, refuse_unseen: bool = True) -> Flags:
        """The rows where it is true. `column` gives each of `names`, or raises.

        An answer that the column neither holds nor labels is refused as a slip, unless `refuse_unseen` is off.
        """
        operands = {name: column(name) for name in self.names}
        return _Evaluation(self, operands, refuse_unseen).truth(self._tree) == 1

    def name_of(self, node: ast.Name) -> str:
        return self._names[int(node.id[1:])]

    def error(self, what: str, hint: str, examples: tuple[str, ...] = ()) -> InputError:
        message = f"The condition {self.text!r} {what}"
        return InputError(Problem("condition-invalid", message, hint, self.place, examples=examples))

    def _translated(self, token: re.Match[str]) -> str:
        """Python's spelling. No text of the user's reaches the parser, except as a constant."""
        text = token.group()
        if token.lastgroup == "text":
            return repr(text[1:-1])
        if token.lastgroup == "number":
            return repr(float(text)).replace("inf", "1e999")
        if token.lastgroup == "sign":
            return _SIGNS.get(text, "?")
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if token.string[token.end() :].lstrip().startswith("("):
            return {"missing": "missing", "is.na": "missing", "c": ""}.get(text.lower(), "?")
        self._names.append(text.strip("`"))
        return f"_{len(self._names) - 1}"

    def _check(self, node: ast.expr, depth: int, is_value: bool = False) -> None:
        parts: list[ast.expr]
        match node, is_value:
            case ast.BoolOp(values=parts), False:
                pass
            case ast.UnaryOp(op=ast.Not(), operand=operand), False:
                parts = [operand]
            case ast.Call(func=ast.Name(id="missing"), args=[ast.Name()], keywords=[]), False:
                parts = []
            case ast.Compare(left=ast.Name(), ops=[ast.In() | ast.NotIn()], comparators=[listed]), False if (
                None not in _constants(listed)
            ):
                parts = []
            case ast.Compare(left=left, ops=signs, comparators=others), False if not any(
                isinstance(sign, ast.In | ast.NotIn) for sign in signs
            ):
                parts, is_value = [left, *others], True
            case ast.BinOp(left=left, op=sign, right=right), True if type(sign) in _ARITHMETIC:
                parts = [left, right]
            case ast.UnaryOp(op=ast.USub(), operand=operand), True:
                parts = [operand]
            case (ast.Name(), _) | (ast.Constant(), True):
                parts = []
            case _:
                raise ValueError
        if depth > MAX_DEPTH or not self._names:
            raise ValueError
        for part in parts:
            self._check(part, depth + 1, is_value)


def _constant(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=float() as value)):
            return -value
    return None


def _constants(node: ast.expr) -> list[Any]:
    return [_constant(each) for each in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])]


class _Evaluation:
    def __init__(self, condition: Condition, operands: dict[str, Operand], refuse_unseen: bool) -> None:
        self._condition, self._operands, self._refuse_unseen = condition, operands, refuse_unseen

    def truth(self, node: ast.expr) -> Floats:
        match node:
            case ast.BoolOp(op=joint, values=parts):
                return reduce(
                    np.minimum if isinstance(joint, ast.And) else np.maximum, map(self.truth, parts)
                )
            case ast.UnaryOp(operand=operand):
                return 1 - self.truth(operand)
            case ast.Call(args=[name]):
                return self._operand(name).missing.astype(float)
            case ast.Compare(left=left, ops=signs, comparators=others):
                return reduce(np.minimum, map(self._compare, [left, *others], signs, others))
        numbers = self._operand(node).numbers
        if numbers is None or not np.isin(numbers[~self._operand(node).missing], (0, 1)).all():
            raise self._condition.error("names a column that is not true or false.", _SYNTAX)
        return np.nan_to_num(numbers, nan=_UNKNOWN)

    def _compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Floats:
        if type(sign) in _ORDERS:
            return _judged(_ORDERS[type(sign)], self._rank(left, right), self._rank(right, left))
        if _constant(left) is not None:
            left, right = right, left
        if isinstance(left, ast.Name) and None not in (listed := _constants(right)):
            found = np.any([self._equals(left, each) for each in listed], axis=0)
            equal = np.where(self._operand(left).missing, _UNKNOWN, found)
        elif all(isinstance(side, ast.Name) and self._operand(side).keys for side in (left, right)):
            first, second = self._operand(left), self._operand(right)
            equal = _judged(operator.eq, first.places_among(second.keys), second.places_among(second.keys))
        else:
            equal = _judged(operator.eq, self._number(left), self._number(right))
        return 1 - equal if isinstance(sign, ast.NotEq | ast.NotIn) else equal

    def _equals(self, name: ast.Name, answer: str | float) -> Flags:
        operand = self._operand(name)
        if operand.numbers is not None and not isinstance(answer, str):
            return operand.numbers == answer
        if (places := operand.places.get(key_of(answer))) is not None:
            return np.isin(operand.values, places)
        if operand.numbers is not None and (number := number_in(key_of(answer))) is not None:
            return operand.numbers == number
        if self._refuse_unseen or not cell_text(answer):
            raise self._unseen(name, answer)
        return np.zeros(len(operand.values), bool)

    def _rank(self, node: ast.expr, other: ast.expr) -> Any:
        """An answer in quotes, and the column that it is compared with, stand for their place on the scale."""
        for name, answer in ((node, _constant(other)), (other, _constant(node))):
            if isinstance(name, ast.Name) and isinstance(answer, str):
                operand = self._operand(name)
                places = operand.places.get(key_of(answer))
                if places is None and number_in(key_of(answer)) is not None:
                    break
                if not operand.ordered:
                    if not np.isnan(time := as_times([answer])[0]) and (times := operand.dates()) is not None:
                        return times if name is node else time
                    raise self._no_order(name)
                if places is None:
                    raise self._unseen(name, answer)
                return operand.values if name is node else places[0]
        return self._number(node)

    def _number(self, node: ast.expr) -> Any:
        match node:
            case ast.BinOp(left=left, op=sign, right=right):
                with np.errstate(all="ignore"):
                    return _ARITHMETIC[type(sign)](self._number(left), self._number(right))
            case ast.UnaryOp(operand=operand):
                return -self._number(operand)
            case ast.Name():
                if (numbers := self._operand(node).numbers) is None:
                    raise self._no_order(node)
                return numbers
        value = _constant(node)
        if (number := number_in(key_of(value)) if isinstance(value, str) else value) is None:
            raise self._condition.error(f"uses {value!r} as a number.", _SYNTAX)
        return number

    def _operand(self, node: ast.expr) -> Operand:
        assert isinstance(node, ast.Name)
        return self._operands[self._condition.name_of(node)]

    def _unseen(self, name: ast.Name, answer: str | float) -> InputError:
        column = self._condition.name_of(name)
        what = f"asks for {cell_text(answer)!r}, which is no answer to {column!r}."
        hint = f"Check its spelling. For no answer, write missing({column})."
        return self._condition.error(what, hint, tuple(self._operand(name).answers[:12]))

    def _no_order(self, name: ast.Name) -> InputError:
        column = self._condition.name_of(name)
        hint = (
            f"List the answers, as in {column} in ['A', 'B'], or name a level of a column declared ordinal."
        )
        return self._condition.error(f"cannot put the answers to {column!r} in that order.", hint)


def _judged(compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), _UNKNOWN, compare(left, right))
