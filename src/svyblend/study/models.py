"""The propensity models that a study can name, with their papers' grids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, TypeAdapter, ValidationError

if TYPE_CHECKING:
    from svyblend.methods.learners.base import Learner

ModelName = Literal["main", "pairwise", "cbps", "mob", "crf", "gbm", "mboost"]
Fraction = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class NamedModel:
    learner: str
    """Where the class is. It is imported only when used."""
    parameters: Mapping[str, Any]
    """What a study's grid may set, with each parameter's type."""
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    flexible: bool = False
    """Too slow to fit again in each replicate, unless the study asks for that."""

    def build(self, kinds: Sequence[str], seed: int) -> "Learner":
        learner = resolve_name(f"svyblend.methods.learners.{self.learner}")(kinds=tuple(kinds), **self.fixed)
        return learner.set_params(random_state=seed) if "random_state" in learner.get_params() else learner

    def check(self, parameter: str, values: Sequence[Any]) -> None:
        for value in values:
            try:
                TypeAdapter(self.parameters[parameter]).validate_python(value, strict=True)
            except ValidationError as error:
                raise ValueError(f"grid.{parameter}: {error.errors()[0]['msg']}, not {value!r}.") from None


MODELS: dict[str, NamedModel] = {
    "main": NamedModel("logistic:LogisticLearner", {"ridge": NonNegativeFloat}),
    "pairwise": NamedModel("logistic:LogisticLearner", {"ridge": NonNegativeFloat}, fixed={"pairwise": True}),
    "cbps": NamedModel(
        "cbps:CBPSLearner",
        {"identification": Literal["exact", "over"], "effect": Literal["average", "treated"]},
    ),
    "mob": NamedModel(
        "mob:MOBLearner", {"depth": PositiveInt, "alpha": Fraction}, {"depth": range(2, 11)}, flexible=True
    ),
    "crf": NamedModel(
        "crf:CRFLearner",
        {"mincriterion": Fraction, "trees": PositiveInt},
        {"mincriterion": (0.99, 0.95, 0.9)},
        flexible=True,
    ),
    "gbm": NamedModel(
        "gbm:GBMLearner",
        {"splits": PositiveInt, "trees": PositiveInt, "shrinkage": Fraction, "min_leaf": PositiveInt},
        {"splits": (1, 2, 3, 4, 5), "trees": (100, 250, 500, 1000, 2000)},
        flexible=True,
    ),
    "mboost": NamedModel(
        "mboost:MBoostLearner",
        {"steps": PositiveInt, "step_size": Fraction},
        {"steps": (50, 100, 250, 500)},
        flexible=True,
    ),
}
