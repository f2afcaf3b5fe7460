"""`svyblend trend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svyblend.cli.commands.release import ReleasesFolder
from svyblend.cli.output import AsJson, Shared, print_json, print_table, say
from svyblend.core.mirrors import without_mirrors
from svyblend.warehouse.store.disk import permissions

if TYPE_CHECKING:
    from svyblend.core.stage import Tables

MAX_WAVES, MAX_ROWS = 4, 40


def trend(
    study: Annotated[
        str | None,
        typer.Argument(
            metavar="[STUDY]", help="The study's file or name. The default is the only one released."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to write. The default is 'trend' beside the releases."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace earlier files in the folder that --out names.")
    ] = False,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Show a study's released waves as a series, with tested changes, each vendor's bias and the breaks."""
    from svyblend.export.destination import all_or_none
    from svyblend.report.trend import render_trend_report
    from svyblend.warehouse.audit.trend import find_series, series_tables
    from svyblend.warehouse.store.csv_files import write_csv

    home, name = find_series(study, releases)
    last, tables = series_tables(home, name)
    folder = (out or home.with_name("trend")).absolute()
    paths = [folder / "report.html", *(folder / f"{title}.csv" for title in tables)]
    with permissions(shared), all_or_none(paths, overwrite=force or not out) as draft:
        (draft / "report.html").write_text(render_trend_report(last, tables), encoding="utf-8")
        for title, table in tables.items():
            write_csv(table, draft / f"{title}.csv")
    if as_json:
        records = {
            title: table.astype(object).where(table.notna(), None).to_dict("records")
            for title, table in tables.items()
        }
        print_json({"study": name, "directory": folder, **records})
    else:
        _print_series(name, tables)
        say(f"\nReport: {paths[0]}")


def _print_series(name: str, tables: "Tables") -> None:
    from svyblend.report.estimates import in_units, level_label
    from svyblend.report.formats import ABSENT, absent, counted, p_value
    from svyblend.report.trend import change_sentences

    trend, waves = tables["trend"], tables["waves"]["wave"].tolist()[-MAX_WAVES:]
    overall, rows = without_mirrors(trend[trend["by"].isna() & trend["wave"].isin(waves)]), []
    for _, own in overall.groupby(["outcome", "level"], dropna=False, sort=False):
        found = {row["wave"]: row for row in own.to_dict("records")}
        last = found[max(found)]
        cells = [in_units(found[wave], "estimate") if wave in found else ABSENT for wave in waves]
        rows.append(
            [
                last["outcome"],
                level_label(last),
                *cells,
                in_units(last, "change", sign="+"),
                p_value(last["change_p"]),
            ]
        )
    title = f"{name}: {counted(len(tables['waves']), 'wave')}. Shares are percentages."
    print_table(["Outcome", "Answer", *map(str, waves), "Change", "p"], rows[:MAX_ROWS], title=title, left=2)
    if len(waves) > 1:
        say(f"\nChanged beyond chance in the last wave: {' '.join(change_sentences(trend)) or 'nothing.'}")
    for row in tables["breaks"].to_dict("records"):
        where = (
            ", ".join(row[key] for key in ("vendor", "question") if not absent(row[key])) or "every question"
        )
        say(f"A break in bias was {row['kind']} at wave {row['wave']}: {where}.", "yellow")
