"""Opening a sample, whether it came in one file or in several."""

import pyarrow as pa
import pyarrow.compute as pc

from svyblend.core.stage import Tables
from svyblend.errors import suggest
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.stacked import StackedSample
from svyblend.study.data import SampleColumns


def file_labels(tables: Tables, source: str) -> dict[str, str]:
    """The inputs of a sample that has several files, each with the user's name for it."""
    if "raw_files" not in tables:
        return {}
    files = tables["raw_files"]
    own = files[files["role"] == source]
    return dict(zip(own["file"].tolist(), own["label"].tolist(), strict=True))


def open_sample(source: str, tables: Tables, settings: SampleColumns, findings: Findings) -> RawSample:
    """Every row of the sample's files, in order of id."""
    labels = file_labels(tables, source)
    for label in settings.by_file:
        if label not in labels.values():
            hint = suggest(label, labels.values()) if labels else "It is for a sample of several files."
            findings.problem("study-invalid", f"[{source}.by_file.{label}] names no file.", hint, "study")
    if labels:
        return StackedSample(source, tables, settings, findings, labels)
    return RawSample(source, tables, settings, findings)


def validated_sample(
    source: str,
    tables: Tables,
    settings: SampleColumns,
    findings: Findings | None = None,
    *,
    with_excluded: bool = False,
) -> RawSample:
    """The rows that validation kept, in the order of `respondents`, for reading any column of the files.

    With `with_excluded`, those in `exclusions` stay too, each in its place by id.
    """
    sample = open_sample(source, tables, settings, findings or Findings())
    kept = [
        tables["respondents"],
        *([tables["exclusions"]] if with_excluded and "exclusions" in tables else []),
    ]
    ids = [table["id"][table["source"] == source] for table in kept]
    if sum(map(len, ids)) < len(sample):
        wanted = pa.concat_arrays([pa.array(each.to_numpy(object), pa.large_string()) for each in ids])
        sample.keep(pc.is_in(sample.ids, wanted).to_numpy(zero_copy_only=False))
    return sample
