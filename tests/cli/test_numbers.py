from monitor.cli import tables
from monitor.cli.output import print_table
from monitor.web import wording
from tests.site import rocwatch


def test_evaluate_prints_counts_whole(tmp_path):
    (tmp_path / "rows.csv").write_text("s,l\n" + "0.9,1\n0.1,0\n" * 1_200)
    options = "--score", "s", "--label", "l", "--threshold", "0.5"

    lines = rocwatch("evaluate", tmp_path / "rows.csv", *options).out.splitlines()

    cells = {line.split("  ")[0]: line.split()[-3] for line in lines if line}
    assert (cells["True positives"], cells["False positives"]) == ("1,200", "0")
    assert cells["Recall"] == "1.0000"


def test_no_figure_is_minus_zero(capsys):
    print_table([{"gain": -0.0}], {"Gain": "gain"})

    assert capsys.readouterr().out.split() == ["Gain", "0.0000"]
    assert tables.FIGURES["95%"]({"roc_auc_low": -1e-9, "roc_auc_high": 0.5}) == "0.000-0.500"
    assert wording.number(-1e-9, "roc_auc") == "0.000"
    assert wording.number(-0.0, "recall") == "0%"
    assert wording.change(0.7999, 0.8, "roc_auc") == "+0.000"
    assert wording.change(0.799, 0.8, "roc_auc") == f"{wording.MINUS}0.001"
