"""The study: every setting of a run."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from svyblend.core.settings import Settings
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.study.areas import AreaSection
from svyblend.study.data import (
    Declaration,
    NonprobabilitySection,
    Preparation,
    ProbabilitySection,
    Reading,
    ReferenceSection,
    SampleColumns,
    TargetSettings,
)
from svyblend.study.inputs import with_paths
from svyblend.study.messages import explain
from svyblend.study.methods import PRESETS, CompositeSettings, Need, PseudoWeightSettings, refusals, serves
from svyblend.study.nonresponse import NonresponseSection
from svyblend.study.questions import QuestionSettings
from svyblend.study.screen import ScreenRule
from svyblend.study.stages import (
    EstimateSettings,
    RakeSettings,
    SelectSettings,
    TrimSettings,
    VarianceSettings,
)
from svyblend.study.statement import DisclosureSettings
from svyblend.study.tables import BookSettings
from svyblend.study.thresholds import CheckSettings
from svyblend.study.tracker import TrackerSettings


class StudySection(Settings):
    name: str = Field("study", min_length=1)
    """Releases of one name form a chain."""
    seed: NonNegativeInt = 0
    """Every random draw follows from it."""
    method: str = Field("auto", json_schema_extra={"enum": list(PRESETS)})
    """A preset for `[select]`, `[pseudo_weights]` and `[composite]`, whose keys override it."""

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in PRESETS:
            raise ValueError(f"There is no method {method!r}. {suggest(method, PRESETS)}")
        return method


class RakeSection(RakeSettings, Reading, TargetSettings):
    @model_validator(mode="after")
    def _needs_targets(self) -> Self:
        if self.targets is None and not self.margins:
            self.refuse_unused(["missing", "pool_below", "within"], "without targets")
        if self.within:
            self.refuse_unused(["missing"], "within domains; impute the raking variables instead")
        elif isinstance(self.targets, dict) and any(
            isinstance(value, dict) for levels in self.targets.values() for value in levels.values()
        ):
            raise ValueError('Targets with a table for each domain need within = "the domain variable".')
        if not isinstance(self.targets, Path):
            self.refuse_unused(["sheet", "encoding", "decimal"], "without a targets file")
        return self


class Study(Settings):
    """A study file's contents, with the method's preset filled in. Its keywords are the file's sections.

    Example:
        >>> svyblend.Study(probability={"weight": "w"}).variance.replicates
        200
    """

    study: StudySection = StudySection()
    probability: ProbabilitySection | None = None
    nonprobability: NonprobabilitySection | None = None
    reference: ReferenceSection | None = None
    covariates: dict[str, Declaration] = {}
    """Variables on which the opt-in sample is made like the probability sample, or else like the reference,
    each `"nominal"`, `"numeric"`, `"ordinal"` (in the order of its codes) or `{ ordinal = [levels] }`."""
    outcomes: dict[str, Declaration] = {}
    """The key questions, asked in one sample or both and declared in the same way. They get the outcome models
    and the printed estimates; `auto` protects every shared question, declared or not."""
    questions: QuestionSettings = QuestionSettings()
    prepare: dict[str, Preparation] = {}
    """Changes to a variable before it is used, each recorded with its count in the table `preparation`."""
    screen: dict[str, ScreenRule] = {}
    """Named rules that exclude respondents, each a table such as `[screen.speeders]`."""
    nonresponse: NonresponseSection | None = None
    rake: RakeSection = RakeSection()
    trim: TrimSettings = TrimSettings()
    select: SelectSettings = SelectSettings()
    pseudo_weights: PseudoWeightSettings = Field(default_factory=dict)
    composite: CompositeSettings = Field(default_factory=dict)
    tracker: TrackerSettings | None = None
    estimates: EstimateSettings = EstimateSettings()
    tables: BookSettings | None = None
    """With this section, even an empty one, a run also writes `tables.xlsx` and `tables.html`."""
    areas: AreaSection | None = None
    variance: VarianceSettings = VarianceSettings()
    checks: CheckSettings = CheckSettings()
    disclosure: DisclosureSettings = DisclosureSettings()

    @model_validator(mode="before")
    @classmethod
    def _fill_preset(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        filled = dict(given)
        method = _key(given, "study", "method")
        for section, preset in PRESETS.get(str(method), PRESETS["auto"]).items():
            keys = filled.get(section, {})
            if isinstance(keys, Mapping):
                # Another kind shares no keys with the preset's.
                same_kind = keys.get("kind", preset.get("kind")) == preset.get("kind")
                filled[section] = {**preset, **keys} if same_kind else keys
        if _key(given, "probability", "replicate_weights") and isinstance(given.get("variance", {}), Mapping):
            filled["variance"] = {"method": "supplied", **given.get("variance", {})}
        return filled

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        raise_problems(self._disagreements())
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _in_our_words(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Last, so that it encloses the others however the study is built."""
        try:
            return validate(given)
        except ValidationError as error:
            raise InputError(*explain(error, cls, "study")) from None

    def _disagreements(self) -> Iterator[Problem]:
        if self.areas and not self.outcomes:
            yield _problem("[areas] has nothing to estimate.", "Declare the questions under [outcomes].")
        for name in self.areas.outcomes if self.areas and self.outcomes else ():
            if name not in self.outcomes:
                yield _problem(
                    f"areas.outcomes names {name!r}, which is no outcome.", suggest(name, self.outcomes)
                )
        named = {
            "select.keep": self.select.keep,
            "pseudo_weights.variable_weights": getattr(self.pseudo_weights, "variable_weights", ()),
            "composite.groups": getattr(self.composite, "groups", None) or (),
            "composite.domains": getattr(self.composite, "domains", ()),
        }
        if self.pseudo_weights.kind == "matching":
            named["pseudo_weights.classes"] = self.pseudo_weights.classes
        for key, names in named.items():
            for name in names:
                if name not in self.covariates:
                    yield _problem(
                        f"{key} names {name!r}, which is no covariate.", suggest(name, self.covariates)
                    )
                elif key.startswith("composite") and self.covariates[name] == "numeric":
                    yield _problem(
                        f"{key} names {name!r}, which is numeric.", "Name a covariate with levels."
                    )
        if self.nonresponse and not self.probability:
            yield _problem(
                "[nonresponse] needs a probability sample.", "Add [probability], with everyone drawn."
            )
        for name in getattr(self.composite, "outcomes", ()):
            if name not in self.outcomes:
                yield _problem(
                    f"composite.outcomes names {name!r}, which is no outcome.", suggest(name, self.outcomes)
                )
        for name in self.covariates.keys() & self.outcomes.keys():
            if self.covariates[name] != self.outcomes[name]:
                yield _problem(
                    f"{name!r} is declared in two ways.", "Give the covariate and outcome one kind."
                )
        needs: dict[Need, bool] = {
            "vendors": bool(self.nonprobability and self.nonprobability.vendor),
            "adaptive composite": self.composite.kind == "adaptive",
            "jackknife": self.variance.method == "jackknife",
            "opt-in alone": self.probability is None,
        }
        for reason, hint in refusals(
            self.study.method, (self.pseudo_weights.kind, self.composite.kind), needs
        ):
            yield _problem(reason, hint)
        if (self.variance.method == "supplied") != bool(
            self.probability and self.probability.replicate_weights
        ):
            yield _problem(
                'probability.replicate_weights and variance.method = "supplied" go together.',
                "Set both or neither.",
            )

    @property
    def samples(self) -> dict[str, SampleColumns]:
        """The section of each sample that the study has, by its role."""
        sections = {PROBABILITY: self.probability, NONPROBABILITY: self.nonprobability}
        return {role: section for role, section in sections.items() if section is not None}

    def with_sections(self, roles: Iterable[str]) -> "Study":
        """This study with a section, of default keys, for each of these roles that has none."""
        if not (lacking := [role for role in roles if getattr(self, role) is None]):
            return self
        keys = {name: getattr(self, name) for name in type(self).model_fields}
        return load_study(keys | {role: {} for role in lacking})

    def with_method(self, method: str) -> "Study":
        """This study under another method. The old method's own keys go, and any tracker; caps and floors stay."""
        if method == self.study.method:
            return self
        keys = {name: getattr(self, name) for name in type(self).model_fields}
        keys |= {"study": self.study.model_dump() | {"method": method}, "select": {}, "pseudo_weights": {}}
        keys["composite"] = self.composite.model_dump(include={"cap", "floor"})
        keys["tracker"] = None
        able = method not in PRESETS or serves(PRESETS[method]["pseudo_weights"]["kind"], "vendors")
        if self.nonprobability and not able:
            keys["nonprobability"] = self.nonprobability.model_copy(update={"vendor": None})
        return load_study(keys)


def _key(given: Mapping[str, Any], section: str, key: str) -> Any:
    keys = given.get(section)
    return keys.get(key) if isinstance(keys, Mapping) else getattr(keys, key, None)


def _problem(message: str, hint: str) -> Problem:
    return Problem("study-invalid", message, hint, file="study")


StudyLike = Study | Mapping[str, Any] | str | PathLike[str]


def load_study(source: StudyLike) -> Study:
    """A study from a file, a dict or itself. A file's paths are made absolute from its folder."""
    if isinstance(source, Study):
        # `model_copy` and `model_construct` check nothing.
        dumped = source.model_dump(warnings=False)
        if (classifier := getattr(source.pseudo_weights, "classifier", None)) is not None:
            dumped["pseudo_weights"]["classifier"] = classifier  # No dump holds it.
        checked = Study.model_validate(dumped)
        return source if checked == source else checked
    if not isinstance(source, str | PathLike):
        return Study.model_validate(source)
    path = Path(source)
    keys = with_paths(read_toml(path), lambda name, file: path.absolute().parent / Path(file).expanduser())
    try:
        return Study.model_validate(keys)
    except InputError as error:
        raise InputError(*(replace(problem, file=path.name) for problem in error.problems)) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        message, hint = f"It cannot be read: {error.strerror}.", "Check the path."
    except UnicodeDecodeError:
        message, hint = "It is not UTF-8 text.", "Save it as UTF-8."
    except RecursionError:
        message, hint = "Its lists or tables are nested too deeply.", "Look for brackets that are repeated."
    except tomllib.TOMLDecodeError as error:
        message, hint = f"It is not valid TOML: {error}.", "Put text in quotes, and paths in single quotes."
    raise InputError(Problem("study-unreadable", message, hint, file=str(path)))
