"""The lines that declare an exported file's design in R survey, Stata and svy."""

from collections.abc import Sequence
from math import isfinite
from pprint import pformat
from textwrap import wrap

from svyblend.core.dispositions import EXCLUDED
from svyblend.export.fields import Field
from svyblend.export.respondents import SurveyDesign

_OWN = "for outcomes and groups that only the {} sample has"


def _r_text(text: str) -> str:
    """In ASCII, so that it means the same in any locale."""
    escaped = (
        c if " " <= c <= "~" and c not in '"\\' else f"\\{c}" if c in '"\\' else f"\\U{{{ord(c):x}}}"
        for c in text
    )
    return f'"{"".join(escaped)}"'


def _scales(design: SurveyDesign, joint: str, line_break: str) -> str:
    return line_break.join(wrap(joint.join(map(repr, design.scales)), 96, break_on_hyphens=False))


def r_lines(file: str, kind: str, fields: Sequence[Field], design: SurveyDesign) -> str:
    name = _r_text(file)
    texts = ",\n    ".join(f'{_r_text(field.name)} = "character"' for field in fields if field.is_text)
    read = {
        "text": f'read.csv({name}, check.names = FALSE, na.strings = "", encoding = "UTF-8",\n'
        f"  colClasses = c(\n    {texts}))",
        "Parquet": f"arrow::read_parquet({name})",
        "Excel": f"readxl::read_excel({name}, trim_ws = FALSE, guess_max = {len(fields[0].values)})",
        "SPSS": f"haven::read_sav({name})",
        "Stata": f"haven::read_dta({name})",
    }[kind]
    lines = ["# Run this in the data file's folder.", "library(survey)", "", f"data <- as.data.frame({read})"]
    if labelled := kind in ("SPSS", "Stata"):
        declared = ", ".join(_r_text(field.name) for field in fields if field.levels or field.is_quantity)
        lines += [
            "# The study's variables become numbers and factors. The others keep their codes and labels:",
            "# haven::as_factor makes a factor of one.",
            'wordings <- lapply(data, attr, "label", exact = TRUE)',
            "declared <- c(" + "\n  ".join(wrap(declared, 96)) + ")",
            "data[declared] <- lapply(data[declared], haven::zap_labels)",
        ]
    for field in fields:
        if field.levels:
            column = f"data[[{_r_text(field.name)}]]"
            codes = ", ".join([_r_text(code) if field.is_text else code for code in field.levels])
            labels = ", ".join([_r_text(level) for level in field.levels.values()])
            renamed = "" if codes == labels else f",\n  labels = c({labels})"
            lines.append(f"{column} <- factor({column}, levels = c({codes}){renamed})")
    if design.has_excluded:
        lines.append(
            f'data <- droplevels(data[data${EXCLUDED} %in% c(NA, ""), ])  # The others have no weight.'
        )
    if labelled:
        lines.append('for (name in names(data)) attr(data[[name]], "label") <- wordings[[name]]')
    lines.append("")
    if design.scales:
        count, same = len(design.scales), len(set(design.scales)) == 1
        scales = (
            f"rep({design.scales[0]!r}, {count})" if same else "c(\n  " + _scales(design, ", ", "\n  ") + ")"
        )
        lines += [
            f"scales <- {scales}",
            "# Older versions of survey ignore degf = in svrepdesign, and count afresh in each subset.",
            f'registerS3method("degf", "fixed_degf", function(design, ...) {design.degrees_of_freedom})',
            "declare <- function(rows, weight, prefix) {",
            f"  replicates <- paste0(prefix, 1:{count})",
            '  design <- svrepdesign(variables = rows[!grepl("^(own_)?replicate_[0-9]+$", names(rows))],',
            "    weights = rows[[weight]], repweights = as.matrix(rows[replicates]), combined.weights = TRUE,",
            f'    type = "other", scale = 1, rscales = scales, mse = TRUE, degf = {design.degrees_of_freedom})',
            '  class(design) <- c("fixed_degf", class(design))',
            "  design$degf <- degf(design)",
            "  design",
            "}",
        ]
    else:
        lines += [
            "# Without replicate weights the estimates are right, but the standard errors are not.",
            "declare <- function(rows, weight, prefix) svydesign(~1, weights = rows[[weight]], data = rows)",
        ]
    lines.append('design <- declare(data, "weight", "replicate_")')
    for source in design.own_samples:
        lines += [
            f"# The design {_OWN.format(source)}.",
            f'{source}_design <- declare(data[data$source == "{source}", ], "own_weight", "own_replicate_")',
        ]
    example = "# Then, for example: confint(svymean(~outcome, design, na.rm = TRUE), df = degf(design))"
    return "\n".join([*lines, "", example, ""])


def _stata_gaps(field: Field) -> list[str]:
    """The codes that an SPSS file declares missing must not count as answers."""
    if field.is_text:
        spelt = (
            " + ".join(f"uchar({ord(letter)})" for letter in code) for code in field.missing.codes if code
        )
        return [f'replace {field.name} = "" if {field.name} == {code}' for code in spelt]
    tests = [f"{field.name} == {code}" for code in field.missing.codes]
    for ends in field.missing.ranges:
        tests.append(
            f"inrange({field.name}, {', '.join(repr(end) if isfinite(end) else '.' for end in ends)})"
        )
    return [f"replace {field.name} = . if {' | '.join(tests)}"] if tests else []


def stata_lines(file: str, kind: str, fields: Sequence[Field], design: SurveyDesign) -> str:
    read = {
        "text": f'import delimited using "{file}", varnames(1) case(preserve) asdouble encoding("utf-8") ///\n'
        "    bindquotes(strict) maxquotedrows(unlimited) clear",
        "Parquet": "* Older versions of Stata cannot read Parquet; export to .dta for them.\n"
        f'import parquet using "{file}", clear',
        "Excel": f'import excel using "{file}", sheet("Data") firstrow clear',
        "SPSS": f'import spss using "{file}", clear',
        "Stata": f'use "{file}", clear',
    }[kind]

    if kind == "SPSS":
        read = "\n".join([read, *(line for field in fields for line in _stata_gaps(field))])

    def declare(weight: str, prefix: str) -> str:
        if not design.scales:
            return f"svyset [pweight = {weight}]"
        same = len(set(design.scales)) == 1
        scales = repr(design.scales[0]) if same else _scales(design, " ", " ///\n        ")
        return (
            f"svyset [pweight = {weight}], vce(jackknife) mse dof({design.degrees_of_freedom}) ///\n"
            f"    jkrweight({prefix}1-{prefix}{len(design.scales)}, multiplier({scales}))"
        )

    note = (
        "* Of Stata's replicate methods, the jackknife is the one that takes any scales."
        if design.scales
        else "* Without replicate weights the estimates are right, but the standard errors are not."
    )
    lines = ["* Run this in the data file's folder.", read, "", note, declare("weight", "replicate_")]
    for source in design.own_samples:
        lines += ["", f"/* The design {_OWN.format(source)}:", f'keep if source == "{source}"']
        lines += [declare("own_weight", "own_replicate_"), "*/"]
    return "\n".join([*lines, "", "* Then, for example: svy: mean outcome", ""])


def svy_lines(file: str, kind: str, fields: Sequence[Field], design: SurveyDesign) -> str:
    texts = [field.name for field in fields if field.is_text]
    read = {
        "text": f"pl.read_csv({file!r}, infer_schema_length=None,\n"
        f"    schema_overrides=dict.fromkeys(texts, pl.String))",
        "Parquet": f"pl.read_parquet({file!r})",
        "Excel": f"pl.read_excel({file!r}, infer_schema_length=None)  # needs fastexcel",
        "SPSS": f"svy.read_sav({file!r})",
        "Stata": f"svy.read_dta({file!r})",
    }[kind]
    lines = ["# Run this in the data file's folder.", "import polars as pl", "import svy", ""]
    lines += [f"texts = {pformat(texts, width=100, compact=True)}"] if kind == "text" else []
    lines.append(f"data = {read}")
    for field in fields if kind == "SPSS" else ():
        if field.is_text and (field.missing or field.levels):
            gaps = ["", *field.missing.codes]
            lines.append(f"data = data.with_columns(pl.col({field.name!r}).replace({gaps!r}, None))")
    if design.scales:
        count, same = len(design.scales), len(set(design.scales)) == 1
        scales = repr(design.scales[0]) if same else "[\n    " + _scales(design, ", ", "\n    ") + "\n]"
        lines += [
            f"scales = {scales}",
            "\n\ndef declare(rows, weight, prefix):",
            f"    replicates = svy.BootstrapWgts(prefix=prefix, n_reps={count}, scale=scales, "
            f"df={design.degrees_of_freedom})",
            "    return svy.Sample(rows, svy.Design(wgt=weight, rep_wgts=replicates))\n\n",
        ]
        options = 'method="replication", variance_center="estimate", drop_nulls=True'
    else:
        lines += [
            "\n\n# Without replicate weights the estimates are right, but the standard errors are not.",
            "def declare(rows, weight, prefix):",
            "    return svy.Sample(rows, svy.Design(wgt=weight))\n\n",
        ]
        options = "drop_nulls=True"
    lines.append('sample = declare(data, "weight", "replicate_")')
    for source in design.own_samples:
        lines += [
            f"# The design {_OWN.format(source)}.",
            f'{source}_sample = declare(data.filter(pl.col("source") == "{source}"), "own_weight", "own_replicate_")',
        ]
    return "\n".join(
        [
            *lines,
            f"options = dict({options})",
            "",
            '# Then, for example: sample.estimation.mean("outcome", **options)',
            "",
        ]
    )


DECLARATIONS = {".R": r_lines, ".do": stata_lines, ".py": svy_lines}
