"""The site whose stores are in `released/0001-lived-in/`.

The release of format 0001 ran five good weeks and a bad one, for which every monitor paged. Between
those, the query of `edited` was changed, which began its second generation. Afterwards `retrained`
had a bare `rebaseline`, which starts in the future, and the fifth week lost rows and was held.
"""

LABELS = [0, 0, 0, 0, 1, 1, 1, 1]
GOOD = [0.1, 0.2, 0.3, 0.7, 0.4, 0.6, 0.8, 0.9]
BAD = [0.2, 0.4, 0.6, 0.9, 0.1, 0.3, 0.7, 0.8]


def add_week(site, scores):
    site.add_rows(LABELS * 50, scores * 50, ["web"] * 200 + ["chat"] * 200)


def validation_file(site):
    lines = [f"{score},{label}" for score, label in zip(GOOD, LABELS, strict=True)]
    (site.folder / "validation.csv").write_text("\n".join(["score,label", *lines * 50]))


def monitors(site):
    query = {"url": site.monitor["source"]["url"], "query": "SELECT * FROM predictions"}
    own = {
        "measured": {
            "slice_by": ["channel"],
            "measures": {"score_drift": True, "recommend": True},
            "bounds": {"roc_auc": {"max_drop": 0.1}},
        },
        "retrained": {},
        "edited": {"source": query},
        "from_rows": {"baseline": {"file": "validation.csv"}},
        "from_saved": {"baseline": {"file": "saved.json"}},
    }
    return [site.monitor | {"name": name, "slice_by": []} | each for name, each in own.items()]
