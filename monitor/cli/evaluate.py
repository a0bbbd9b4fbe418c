"""`evaluate`: the same measures for one file, with no config."""

import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli import tables
from monitor.cli.explain import PLACES
from monitor.cli.options import Format, FormatOption, ReportOption
from monitor.cli.output import Columns, emit, print_table, threshold_cell
from monitor.config.matchers import parse_matchers
from monitor.domain.metrics import HEADLINE, title
from monitor.domain.results import Result
from monitor.domain.slices import Slice, printable
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.api import Options


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def evaluate(
    file: Annotated[Path, typer.Argument(help="A CSV, JSON lines or Parquet file or folder.")],
    score: Annotated[
        list[str],
        _option("The score. For multiclass, CLASS=COLUMN for each class.", metavar="COLUMN"),
    ],
    label: Annotated[str, _option("The outcome.", metavar="COLUMN")],
    slice_by: Annotated[
        list[str] | None, _option("Slice by this column.", metavar="COLUMN")
    ] = None,
    format: FormatOption = Format.table,
    positive: Annotated[list[str] | None, _option("A label value of the positive class.")] = None,
    negative: Annotated[list[str] | None, _option("A label value of the negative class.")] = None,
    weight: Annotated[str | None, _option("How much each row counts.", metavar="COLUMN")] = None,
    challenger: Annotated[
        list[str] | None, _option("Another model's score.", metavar="COLUMN")
    ] = None,
    threshold: Annotated[float | None, _option("The threshold in use.")] = None,
    costs: Annotated[
        tuple[float, float] | None, _option("The cost of each kind of mistake.", metavar="FP FN")
    ] = None,
    beta: Annotated[float | None, _option("The beta of the best F-beta.")] = None,
    target_recall: Annotated[
        float | None, _option("Recommend a threshold for this recall.")
    ] = None,
    target_precision: Annotated[float | None, _option("Recommend one for this precision.")] = None,
    target_fpr: Annotated[float | None, _option("Recommend one for this FPR.")] = None,
    top_k: Annotated[list[int] | None, _option("A size of the review queue.", metavar="K")] = None,
    daily_capacity: Annotated[list[int] | None, _option("Reviews a day. Needs --time.")] = None,
    time: Annotated[str | None, _option("When each row was scored.", metavar="COLUMN")] = None,
    id: Annotated[
        str | None, _option("Lists the worst-ranked rows by this name.", metavar="COLUMN")
    ] = None,
    missed_cases: Annotated[int, typer.Option(help="How many of those to list.")] = 10,
    at_prevalence: Annotated[float | None, _option("Restate precision and PR-AUC at this.")] = None,
    max_fpr: Annotated[float | None, _option("Partial ROC-AUC up to this FPR.")] = None,
    reference: Annotated[
        Path | None, _option("Earlier labelled rows, for score drift and estimates.")
    ] = None,
    feature: Annotated[
        list[str] | None,
        _option("Search this column for a drop since --reference.", metavar="COLUMN"),
    ] = None,
    lowest: Annotated[
        list[str] | None,
        _option("Exit 1 if a slice is under this.", "--min", metavar="METRIC=VALUE"),
    ] = None,
    highest: Annotated[
        list[str] | None,
        _option("Exit 1 if a slice is over this.", "--max", metavar="METRIC=VALUE"),
    ] = None,
    save_baseline: Annotated[Path | None, _option("Save the curves to this .json file.")] = None,
    report: ReportOption = None,
) -> None:
    """Measure one file or folder, just as a monitor would."""
    from monitor.api import explain_rows, measure_rows
    from monitor.source.files import read_file
    from monitor.source.spellings import lookalike_warnings
    from monitor.store import saved_results

    if save_baseline and save_baseline.suffix.lower() != saved_results.SUFFIX:
        raise InputError(f"--save-baseline: the file's name must end in {saved_results.SUFFIX}.")
    if daily_capacity and not time:
        raise InputError("--daily-capacity needs --time, to tell the days apart.")
    if feature and not reference:
        raise InputError("--feature needs --reference, the rows to compare with.")
    if len(score) > 1 and not all("=" in each for each in score):
        raise InputError(
            "Give one --score, or CLASS=COLUMN for each class. Other models go in --challenger."
        )
    classes = dict(each.split("=", 1) for each in score) if len(score) > 1 else None
    numeric = [*(classes.values() if classes else score), *filter(None, [weight])]
    shared = [*numeric, label, *(slice_by or ()), *(feature or ())]
    targets = {
        "beta": beta,
        "recall": target_recall,
        "precision": target_precision,
        "fpr": target_fpr,
    }
    options: Options = {
        "slice_by": slice_by or (),
        "positive": positive,
        "negative": negative,
        "weight": weight,
        "challengers": challenger or (),
        "id": id,
        "time": time,
        "reference": read_file(reference, shared, numeric) if reference else None,
        "threshold": threshold,
        "costs": {"false_positive": costs[0], "false_negative": costs[1]} if costs else None,
        "recommend": {name: value for name, value in targets.items() if value is not None},
        "top_k": top_k or (),
        "daily_capacity": daily_capacity or (),
        "missed_cases": missed_cases if id else 0,
        "calibration": True,
        "at_prevalence": at_prevalence,
        "max_fpr": max_fpr,
        "score_drift": bool(reference),
        "estimate": bool(reference),
    }
    wanted = dict.fromkeys([*shared, *(challenger or ()), *filter(None, [id, time])])
    frame = read_file(file, list(wanted), [*numeric, *(challenger or ())])
    results = measure_rows(frame, classes or score[0], label, options)
    breaches = [*_breaches(results, "--min", lowest, -1), *_breaches(results, "--max", highest, 1)]

    records: list[dict[str, Any]] = [{"monitor": file.name} | result.record() for result in results]
    if feature:
        found = explain_rows(frame, classes or score[0], label, feature, options)
        places = [place.record() for place in found]
        records[0] = {**records[0], "places": places}
    youden = {result.slice: tables.figure_cell(result, "youden_threshold") for result in results}
    columns: Columns = {
        **tables.FIGURES,
        "Youden threshold": lambda record: youden[Slice(record["slice"].items())],
        "Notes": tables.notes,
    }
    # Files come first, since a closed pipe ends the printing.
    if save_baseline:
        saved_results.write_results(save_baseline, results)
    if report:
        _write_report(report, file.name, results, classes or score[0], label, options)
    emit(records, format, columns, "")
    if format is Format.table:
        _print_overall(results[0])
        if feature:
            print()
            print_table(places, PLACES, "No place accounts for a drop in ROC-AUC.")
    for warning in lookalike_warnings(result.slice for result in results):
        print(f"Warning: {warning}", file=sys.stderr)
    for breach in breaches:
        print(printable(breach), file=sys.stderr)
    raise typer.Exit(1 if breaches else 0)


def _print_overall(overall: Result) -> None:
    rows = [
        {"name": title(name), **figure._asdict(), "value": tables.figure_cell(overall, name)}
        for name, figure in overall.figures.items()
        if figure.value is not None and name not in (*HEADLINE, "youden_threshold")
    ]
    print()
    print_table(rows, {"Overall": "name", "Value": "value", "95% from": "low", "to": "high"})
    for kind, cases in overall.details.get("missed_cases", {}).items():
        print()
        print_table(
            cases,
            {
                f"Worst-ranked {kind}": lambda case: str(case["id"]),
                "Score": lambda case: threshold_cell(case["score"]),
            },
        )
    if unknown := overall.details.get("unknown_labels"):
        print(printable(f"Labels in neither class are left out: {unknown}."))


def _breaches(
    results: Sequence[Result], option: str, texts: list[str] | None, side: int
) -> list[str]:
    """Overall fails on its value; a slice only if its whole interval is past the bound."""
    from monitor.config.faults import choices

    found = []
    for metric, text in parse_matchers(texts or ()).items():
        if metric not in results[0].figures:
            raise InputError(
                f"{option}: {metric} is not computed; {choices(metric, results[0].figures)}"
            )
        try:
            bound = float(text or "")
            if not isfinite(bound):
                raise ValueError
        except ValueError:
            raise InputError(f"{option}: {text!r} is not a number.") from None
        for result in results:
            figure = result.figures.get(metric)
            if figure is None or figure.value is None:
                if not result.slice:
                    found.append(f"{title(metric)} is undefined overall, so {option} cannot hold.")
                continue
            nearest = (figure.high if side < 0 else figure.low) if result.slice else None
            is_past = side * ((figure.value if nearest is None else nearest) - bound) > 0
            if is_past and not (result.slice and "few_positives" in result.diagnoses):
                value = f"{title(metric)} is {figure.value:.4f} for {result.slice}"
                found.append(f"{value}, which is past {option} {text}.")
    return found


def _write_report(
    path: Path,
    name: str,
    results: list[Result],
    score: str | Mapping[str, str],
    label: str,
    options: "Options",
) -> None:
    """The report reads a store, so the results go into one as a single window."""
    from monitor.config.measures import Measures
    from monitor.config.model import Monitor
    from monitor.domain.revisions import Revision
    from monitor.domain.table import ResultTable
    from monitor.pipeline.backtest import scratch_store
    from monitor.store.monitors import MonitorStatus, add_generation, save_status
    from monitor.store.windows import append_revision
    from monitor.web.report import write_report

    monitor = Monitor.model_validate(
        {
            "name": name[:100],
            "source": {"url": "sqlite://", "table": name},
            "columns": {
                "time": "time",
                "score": score,
                "label": label,
                "weight": options["weight"],
                "challengers": options["challengers"],
            },
            "slice_by": options["slice_by"],
            "measures": {
                key: value for key, value in options.items() if key in Measures.model_fields
            },
        }
    )
    now = datetime.now(UTC)
    revision = Revision(monitor.window.calendar.containing(now), now, now)
    with scratch_store() as store:
        with store.write() as db:
            generation = add_generation(
                db, monitor=monitor.name, fingerprint="", first_row_at=now, first_due=now
            )
            save_status(db, MonitorStatus(monitor.name, generation.id))
            append_revision(db, generation.id, revision, ResultTable.of(results))
        write_report(store, [monitor], path, file_name=name)
