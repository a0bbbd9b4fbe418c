import pytest


@pytest.fixture
def firing(site):
    """Four good weeks and a bad one, which has paged."""
    site.add_weeks(4)
    site.add_week(0.55)
    site.run()
    assert (None, "roc_auc") in site.open_alerts()
    assert len(site.pages()) == 1
    return site
