"""Every respondent's answers and weights, as the columns of one file."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svyblend.core.dispositions import EXCLUDED
from svyblend.core.exclusions import Everyone
from svyblend.core.replicate_tables import replicate_chunks
from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.variables import Variable, variables
from svyblend.disclosure.identifiers import identifying
from svyblend.errors import InputError
from svyblend.export.fields import Field, numbered
from svyblend.export.stacking import stacked_columns
from svyblend.readers.cells import cell_text, key_of, match_key, name_key, number_in
from svyblend.recipe import validate_settings
from svyblend.stages.questionnaire import Questionnaire
from svyblend.stages.validate.coding import Labels
from svyblend.stages.validate.samples import validated_sample
from svyblend.study.schema import Study

WEIGHT_LABELS = {
    "base_weight": "Base weight (probability sample)",
    "raked_weight": "Raked weight (probability sample)",
    "pseudo_weight": "Pseudo-weight (nonprobability sample)",
    "weight": "Final weight",
}


@dataclass(frozen=True)
class SurveyDesign:
    """What another program must be told to give the run's standard errors."""

    scales: list[float]
    degrees_of_freedom: int
    own_samples: list[str]
    """The samples that some estimate rests on alone, with `own_weight` and its replicates."""
    has_excluded: bool = False


@dataclass(frozen=True)
class Respondents:
    keys: list[Field]
    answers: list[Field]
    weights: list[Field]
    design: SurveyDesign


def respondents(study: Study, tables: Tables, with_replicates: bool = True) -> Respondents:
    everyone = Everyone(tables)
    table = everyone.weights()
    keys = [
        Field("source", pd.Categorical(table["source"]), "Sample"),
        Field("id", pd.Categorical.from_codes(*pd.factorize(table["id"])), "Id within the sample"),
    ]
    if EXCLUDED in table:
        keys.append(
            Field(EXCLUDED, table[EXCLUDED].array, "The rule or disposition by which it has no weight")
        )
    used = set(tables["estimates"]["sample"]) if Samples.of(tables).blended else set()
    if used and "column_roles" in tables:
        # An undeclared column may need one sample's own weights too.
        roles = set(tables["column_roles"]["role"])
        used |= {NONPROBABILITY} if "opt-in only" in roles else set()
        used |= {PROBABILITY, NONPROBABILITY} if "partly asked" in roles else set()
    own_samples = [source for source in (PROBABILITY, NONPROBABILITY) if source in used]
    plan = tables["replicate_scales"] if with_replicates and "replicate_scales" in tables else None
    design = SurveyDesign(
        [] if plan is None else plan["scale"].tolist(),
        0 if plan is None else int(plan["degrees_of_freedom"].iloc[0]),
        own_samples,
        EXCLUDED in table,
    )
    weights = list(_weights(tables, everyone, table, design))
    return Respondents(
        keys, _answers(study, tables, everyone, {field.name for field in keys + weights}), weights, design
    )


def _weights(
    tables: Tables, everyone: Everyone, table: pd.DataFrame, design: SurveyDesign
) -> Iterator[Field]:
    samples = Samples.of(tables)

    def to_population(own: np.ndarray) -> np.ndarray:
        probability, opt_in = (own[sample.rows] for sample in samples)
        return everyone.spread(np.concatenate([probability, opt_in * (probability.sum() / opt_in.sum())]))

    for name, label in WEIGHT_LABELS.items():
        if table[name].notna().any():
            yield Field(name, table[name].to_numpy(np.float64), label)
    if design.own_samples:
        own = table["raked_weight"].fillna(table["pseudo_weight"]).to_numpy(np.float64)
        yield Field("own_weight", to_population(own[everyone.is_respondent]), "Weight for one sample alone")
    if design.scales:
        for chunk in replicate_chunks(tables, "replicate_weights"):
            yield from (Field(name, everyone.spread(column.to_numpy())) for name, column in chunk.items())
        for chunk in replicate_chunks(tables, "replicate_sample_weights") if design.own_samples else ():
            yield from (
                Field(f"own_{name}", to_population(column.to_numpy())) for name, column in chunk.items()
            )


def _answers(study: Study, tables: Tables, everyone: Everyone, taken: set[str]) -> list[Field]:
    """The files' columns. One that the study changed comes as the study used it, beside `_original`."""
    samples = [
        validated_sample(source, tables, section, with_excluded=True)
        for source, section in study.samples.items()
    ]
    originals = stacked_columns(samples)
    prepared = _prepared(tables)
    prepared |= {variable.name: variable for variable in _only_prepared(study, tables, prepared)}
    prepared = {name: _widened(variable, everyone) for name, variable in prepared.items()}
    spellings = {name_key(name): name for name in prepared}
    fields = []
    for original in originals:
        name = original.name if original.name in prepared else spellings.get(name_key(original.name), "")
        if variable := prepared.pop(name, None):
            if same := _as_in_file(variable, original, everyone.is_respondent):
                fields.append(same)
                continue
            fields.append(_as_used(name, variable, original.label, original.value_labels))
        if study.probability and original.name == "base_weight" == study.probability.weight:
            continue
        fields.append(replace(original, name=f"{original.name}_original") if variable else original)
    fields += [_as_used(name, variable, "", {}) for name, variable in prepared.items()]
    return [
        replace(field, name=f"{field.name}_original") if field.name.casefold() in taken else field
        for field in fields
    ]


def _prepared(tables: Tables) -> dict[str, Variable]:
    covariates = {variable.name: variable for variable in variables(tables, "covariate")}
    found = dict(covariates)
    for variable in variables(tables, "group") + variables(tables, "outcome"):
        twin = found.get(variable.name)
        if twin is None or twin.column.count() != variable.column.count() or variable.kind == "numeric":
            found[variable.name] = variable
    imputed = {
        f"{name}_imputed": each
        for name, each in covariates.items()
        if each.column.count() != found[name].column.count()
    }
    return found | imputed


def _only_prepared(study: Study, tables: Tables, declared: Container[str]) -> Iterator[Variable]:
    """The other variables under `[prepare]`, such as bands for raking, as tables and analyses see them."""
    questionnaire = Questionnaire(tables, validate_settings(study))
    for name in (name for name in study.prepare if name not in declared):
        try:
            question = questionnaire.question(name)
        except InputError:
            continue  # The files' own columns say what there is to say.
        levels, values = tuple(question.levels), question.values
        column = pd.Categorical.from_codes(values, levels) if levels else values
        # As codes with labels, an identifier would no longer be known for one.
        if not identifying(name, "", column, False):
            yield Variable(name, "nominal" if levels else "numeric", levels, True, True, pd.Series(column))


def _widened(variable: Variable, everyone: Everyone) -> Variable:
    """The study never read the answers of the excluded, so they are missing."""
    if variable.kind == "numeric":
        return replace(variable, column=pd.Series(everyone.spread(variable.numbers(), np.nan)))
    codes = everyone.spread(variable.codes(), -1)
    return replace(variable, column=pd.Series(pd.Categorical.from_codes(codes, variable.levels)))


def _as_in_file(variable: Variable, original: Field, is_respondent: np.ndarray) -> Field | None:
    """The file's own column with its codes, if it says just what the study used."""
    answered = variable.column.notna().to_numpy()
    if (original.absent() == answered)[is_respondent].any():
        return None
    if variable.kind == "numeric":
        same = not original.is_text and (original.values == variable.numbers())[answered].all()
        return replace(original, name=variable.name, is_quantity=True) if same else None
    coded, labels = original.coded(), Labels(original.value_labels)
    width = len(coded.categories)
    pairs = np.unique(variable.codes()[answered].astype(np.int64) * width + coded.codes[answered])
    levels = {coded.categories[pair % width]: variable.levels[pair // width] for pair in pairs.tolist()}
    if not len(pairs) == len(levels) == len(set(levels.values())) or any(
        match_key(level) not in (key_of(code), key_of(labels.label(code))) for code, level in levels.items()
    ):
        return None
    for code in coded.categories[np.unique(coded.codes[~is_respondent & ~original.absent()])]:
        levels.setdefault(code, labels.label(code))
    return replace(original, name=variable.name, levels=levels)


def _as_used(name: str, variable: Variable, label: str, file_labels: dict[str, str]) -> Field:
    """Where the file has a code for every level it is kept, so that 1 goes on meaning what it meant."""
    if variable.kind == "numeric":
        return Field(name, variable.numbers(), label, is_quantity=True)
    numbers = [number_in(level) for level in variable.levels]
    if all(
        number is not None and cell_text(number) == level
        for number, level in zip(numbers, variable.levels, strict=True)
    ):
        levels = {level: level for level in variable.levels}
        return Field(name, np.array([*numbers, np.nan])[variable.codes()], label, levels=levels)
    code_of = Labels(file_labels).code_of
    numbers = [number_in(code_of.get(match_key(level), "")) for level in variable.levels]
    if all(number is not None and number.is_integer() for number in numbers):
        levels = dict(zip(map(cell_text, numbers), variable.levels, strict=True))
        return Field(name, np.array([*numbers, np.nan])[variable.codes()], label, levels, levels=levels)
    return numbered(name, label, variable.codes(), variable.levels)
