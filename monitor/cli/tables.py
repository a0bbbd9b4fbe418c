"""The columns of each table that a command prints."""

from monitor.cli.output import Columns, Numeral, slice_name, threshold_cell, window_date
from monitor.domain.metrics import family, title
from monitor.domain.results import Result, exclusion
from monitor.domain.verdicts import STATES
from monitor.tabular import Record


def _interval(record: Record) -> str | None:
    low, high = record["roc_auc_low"], record["roc_auc_high"]
    return None if low is None else f"{low:z.3f}-{high:z.3f}"


def _verdict(record: Record) -> str | None:
    """The worst state, and the figures that are in it."""
    verdicts = record["verdicts"]
    for state in STATES:
        if names := [name for name, verdict in verdicts.items() if verdict["state"] == state]:
            if state == "undecided":
                return f"undecided: {verdicts[names[0]]['reason'].replace('_', ' ')}"
            return state if state == "ok" else f"{state}: {', '.join(map(title, names))}"
    return None


def _is_count(metric: str) -> bool:
    return metric.startswith(("true_", "false_", "found_at_"))


def figure_cell(result: Result, metric: str) -> float | Numeral | None:
    if not family(metric).endswith("threshold"):
        value = result.value(metric)
        # Weights, and ties at the end of a queue, can make a count fractional.
        return int(value) if value is not None and _is_count(metric) and value % 1 == 0 else value
    written = result.written_threshold(metric, result.curves.get(""))
    return Numeral(written) if written else None


def _is_average(record: Record) -> bool:
    return "weighted_roc_auc" in record


def notes(record: Record) -> str:
    reason = "before the labels" if record.get("preview") else record.get("roc_auc_reason")
    found = [reason, *record["diagnoses"], record.get("held") and "held"]
    found.append(_is_average(record) and "average over classes")
    challenged = "challenger_gain" in record
    found += [f"{n:,} {exclusion(why, challenged)}" for why, n in record["excluded"].items()]
    said = [note.replace("_", " ") for note in found if note]
    if any(each["highest_seen"] is not None for each in record.get("verdicts", {}).values()):
        said.append("the top of the ranking has lost its labels")
    versions = (each for each in record.get("versions", ()) if each["roc_auc"] is not None)
    return ", ".join([*said, *(f"{each['version']}: {each['roc_auc']:.4f}" for each in versions)])


FIGURES: Columns = {
    "Slice": slice_name,
    "Rows": "rows",
    "Labelled": "labelled",
    "Positives": lambda record: None if _is_average(record) else record["positives"],
    "Prevalence": "prevalence",
    "ROC-AUC": "roc_auc",
    "95%": _interval,
    "PR-AUC": "pr_auc",
}


def results(several_monitors: bool, revisions: bool) -> Columns:
    return {
        **({"Monitor": "monitor"} if several_monitors else {}),
        "Window": window_date,
        **({"Revision": "revision"} if revisions else {}),
        **FIGURES,
        "Verdict": _verdict,
        "Notes": notes,
    }


CURVES: Columns = {
    "Monitor": "monitor",
    "Window": window_date,
    "Slice": slice_name,
    "Challenger": "model",
    "Points": lambda record: len(record["thresholds"]),
    "Highest threshold": lambda record: threshold_cell(record["thresholds"][1]),
    "Lowest threshold": lambda record: threshold_cell(record["thresholds"][-1]),
}

ALERTS: Columns = {
    "Monitor": "monitor",
    "Status": lambda record: ": ".join(
        filter(None, [record["status"], record["resolution"], record["silenced"] and "silenced"])
    ),
    "Since": lambda record: record["since"] and record["since"][:10],
    "Metric": "metric",
    "Summary": lambda record: ("echo: " if record["cause"] else "") + record["summary"],
}
