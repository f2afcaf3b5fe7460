"""Formulas over a population's columns. Python parses them but never runs them."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from svyblend.errors import suggest
from svyblend.readers.cells import key_of

Columns = Mapping[str, np.ndarray]
"""Floats with NaN for a gap, booleans, or objects that are text or None."""

UNREAD = np.empty(0)
"""In place of a column that the design never mentions. Its name is kept for hints."""
LONGEST = 2000
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_ORDER = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
_MEMBERSHIP = {ast.Eq: False, ast.In: False, ast.NotEq: True, ast.NotIn: True}
_NUMERIC: dict[str, Callable[..., np.ndarray]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "logistic": expit,
    "min": np.minimum,
    "max": np.maximum,
}
_ARGUMENTS = dict.fromkeys([*_NUMERIC, "missing", "column", "bernoulli", "normal_by"], 1) | {
    "min": 2,
    "max": 2,
    "normal": 0,
    "cut": 3,
}
_ALLOWED = (
    *(
        ast.Expression,
        ast.Name,
        ast.Load,
        ast.Constant,
        ast.List,
        ast.Tuple,
        ast.Call,
        ast.IfExp,
        ast.Compare,
    ),
    *(ast.BinOp, ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.USub, ast.Not),
    *_ARITHMETIC,
    *_ORDER,
    *_MEMBERSHIP,
)


class FormulaError(ValueError):
    pass


def checked(formula: str) -> str:
    _parse(formula)
    return formula


def evaluate(formula: str, columns: Columns, generator: np.random.Generator) -> np.ndarray:
    """One value a row."""
    rows = len(next(iter(columns.values())))
    try:
        with np.errstate(all="ignore"):
            return np.broadcast_to(_Evaluator(columns, rows, generator).value(_parse(formula)), rows)
    except OverflowError:
        raise FormulaError("It holds a number that is too large.") from None
    except RecursionError:
        raise FormulaError("It is nested too deeply. Name its parts under derive.") from None


def as_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        raise FormulaError("Text stands where a number is needed. Compare it, as in sex == 'Female'.")
    return values.astype(np.float64, copy=False)


def column_named(columns: Columns, name: str) -> np.ndarray:
    if name not in columns:
        raise FormulaError(f"The population has no column {name!r}. {suggest(name, columns)}")
    return columns[name]


def is_among(values: np.ndarray, wanted: list[Any]) -> np.ndarray:
    """A level that nobody has is refused, since a misspelt one would silently select no row."""
    if values.dtype != object:
        try:
            return np.isin(values, [float(level) for level in wanted])
        except ValueError:
            raise FormulaError("A column of numbers is compared with text.") from None
    codes, levels = pd.factorize(values)
    keys, wanted_keys = [*map(key_of, levels), None], {key_of(level): level for level in wanted}
    for key, level in wanted_keys.items():
        if key not in keys:
            raise FormulaError(f"No row has the level {level!r}. Check its spelling.")
    return np.array([key in wanted_keys for key in keys])[codes]


def _parse(formula: str) -> ast.expr:
    if len(formula) > LONGEST:
        raise FormulaError(f"A formula may have {LONGEST:,} characters. Name its parts under derive.")
    try:
        tree = ast.parse(f"({formula}\n)", mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise FormulaError(
            "It is not a formula. Write * for products, == to compare, and text in quotes."
        ) from None
    for node in ast.walk(tree):
        constant = isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
        if constant or not isinstance(node, _ALLOWED):
            raise FormulaError(
                "A formula may use only + - * / **, comparisons, in, and, or, not, and if with else."
            )
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            if name not in _ARGUMENTS:
                raise FormulaError(f"There is no function {name!r}. {suggest(name, _ARGUMENTS)}")
            if len(node.args) != _ARGUMENTS[name]:
                raise FormulaError(f"{name} takes {_ARGUMENTS[name]} argument(s).")
    return tree.body


def _literals(node: ast.expr) -> list[Any]:
    try:
        values = [ast.literal_eval(item) for item in getattr(node, "elts", [node])]
    except ValueError:
        values = []
    if not values or not all(isinstance(value, int | float | str) for value in values):
        raise FormulaError(f"{ast.unparse(node)} must be numbers or text in quotes.")
    return values


def _array(values: list[Any]) -> np.ndarray:
    if any(isinstance(value, str) for value in values):
        return np.array([str(value) for value in values], object)
    return np.array(values, np.float64)


class _Evaluator:
    def __init__(self, columns: Columns, rows: int, generator: np.random.Generator) -> None:
        self.columns, self.rows, self.generator = columns, rows, generator

    def value(self, node: ast.expr) -> np.ndarray:
        match node:
            case ast.Constant(value):
                return _array([value])
            case ast.Name(name):
                return column_named(self.columns, name)
            case ast.BinOp(left, operator, right):
                return _ARITHMETIC[type(operator)](self.number(left), self.number(right))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.holds(operand)
            case ast.UnaryOp(_, operand):
                return -self.number(operand)
            case ast.BoolOp(operator, terms):
                return reduce(
                    np.logical_and if isinstance(operator, ast.And) else np.logical_or, map(self.holds, terms)
                )
            case ast.IfExp(test, body, otherwise):
                branches = self.value(body), self.value(otherwise)
                if (branches[0].dtype == object) != (branches[1].dtype == object):
                    raise FormulaError("if and else must both give text, or both numbers.")
                return np.where(self.holds(test), *branches)
            case ast.Compare(left, operators, others):
                return reduce(np.logical_and, map(self.compare, [left, *others], operators, others))
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, arguments)
        raise FormulaError("A list may stand only after in, or in cut.")

    def number(self, node: ast.expr) -> np.ndarray:
        return as_numbers(self.value(node))

    def holds(self, node: ast.expr) -> np.ndarray:
        return np.abs(self.number(node)) > 0

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> np.ndarray:
        if type(operator) in _ORDER:
            return _ORDER[type(operator)](self.number(left), self.number(right))
        return is_among(self.value(left), _literals(right)) ^ _MEMBERSHIP[type(operator)]

    def call(self, name: str, arguments: list[ast.expr]) -> np.ndarray:
        match name:
            case "column":
                return column_named(self.columns, str(_literals(arguments[0])[0]))
            case "missing":
                return pd.isna(self.value(arguments[0]))
            case "normal":
                return self.generator.standard_normal(self.rows)
            case "normal_by":
                groups, found = pd.factorize(self.value(arguments[0]), use_na_sentinel=False)
                return self.generator.standard_normal(len(found))[groups]
            case "bernoulli":
                if np.isnan(chance := self.number(arguments[0])).any():
                    raise FormulaError("The chance in bernoulli is missing for some rows.")
                return self.generator.random(self.rows) < chance
            case "cut":
                numbers = self.number(arguments[0])
                breaks, classes = as_numbers(_array(_literals(arguments[1]))), _array(_literals(arguments[2]))
                if len(classes) != len(breaks) + 1 or (np.diff(breaks) <= 0).any():
                    raise FormulaError("cut needs rising breaks, and one more class than breaks.")
                gap: Any = None if classes.dtype == object else np.nan
                return np.where(np.isnan(numbers), gap, classes[np.digitize(numbers, breaks)])
        return _NUMERIC[name](*map(self.number, arguments))
