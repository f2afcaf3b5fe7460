"""A model's formula, as in `vote ~ age + C(region) * sex`. It may name columns and a few functions only."""

import ast
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError

from svyblend.errors import InputError, Problem

_FUNCTIONS = {
    "C",
    "I",
    "bs",
    "center",
    "cr",
    "exp",
    "log",
    "log10",
    "log2",
    "poly",
    "scale",
    "Treatment",
    "Sum",
}
_FUNCTIONS |= {"contr.treatment", "contr.sum", "contr.poly", "contr.helmert"}
_FUNCTIONS |= {
    f"np.{name}" for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "minimum", "maximum")
}
_HARMLESS = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword)
_PARTS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)
_EXAMPLE = (
    "Write it as in y ~ age + C(region) * sex + log(income), with `backticks` round a name that has spaces."
)


class ModelFormula:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._formula: Any = Formula(
                re.sub(r"(?<![\w`])numeric\(\s*`?([^`()]+?)`?\s*\)", r"`numeric(\1)`", text)
            )
            sides = [
                [factor for term in side for factor in term.factors]
                for side in (self._formula.lhs, self._formula.rhs)
            ]
            self.responses, self.predictors = (
                list(dict.fromkeys(name for factor in side for name in self._names(factor))) for side in sides
            )
        except (FormulaicError, AttributeError, SyntaxError, TypeError, RecursionError):
            raise self.error("cannot be read.") from None

    def matrices(self, data: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
        """The response's columns, and the model matrix with its `model_spec`."""
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                found = self._formula.get_model_matrix(data, na_action="ignore")
        except (FormulaicError, ValueError, TypeError):
            hint = "Check that each function suits its column, and that each level that it names occurs."
            raise self.error("cannot be worked out on these columns.", hint) from None
        return found.lhs, found.rhs

    def error(self, what: str, hint: str = _EXAMPLE) -> InputError:
        return InputError(Problem("formula-invalid", f"The formula {self.text!r} {what}", hint))

    def _names(self, factor: Any) -> list[str]:
        if factor.eval_method.value != "python":
            return [factor.expr] if factor.eval_method.value == "lookup" else []
        names = re.findall(r"`([^`]*)`", factor.expr)
        waiting: list[ast.AST] = [ast.parse(re.sub(r"`[^`]*`", "0", factor.expr), mode="eval").body]
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.Call) and ast.unparse(node.func) in _FUNCTIONS:
                waiting += [*node.args, *node.keywords]
            elif isinstance(node, ast.Name):
                names.append(node.id)
            elif isinstance(node, _HARMLESS + _PARTS):
                waiting += ast.iter_child_nodes(node)
            elif ast.unparse(node) not in _FUNCTIONS:
                raise self.error(
                    f"uses {ast.unparse(node)}.", f"Its functions can be {', '.join(sorted(_FUNCTIONS))}."
                )
        return names
