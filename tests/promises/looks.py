"""What the tests of the promises look at, and do to a source."""

from contextlib import contextmanager, suppress
from unittest.mock import patch

from monitor.source.sql.source import SqlSource
from monitor.store.leases import Lease
from tests.site import WEEK

ROC_AUC = None, "roc_auc"


def purge(site, weeks):
    """Delete the rows of the first so many weeks."""
    site.sql(f"DELETE FROM predictions WHERE id < {weeks * 1_000_000}")


def use_query(site, where="1 = 1"):
    url = site.monitor["source"]["url"]
    site.monitor["source"] = {"url": url, "query": f"SELECT * FROM predictions WHERE {where}"}


def verdict(site, metric="roc_auc", week=-1):
    return site.overall()[week]["verdicts"][metric]


def resolutions(site):
    """Why each ended alert ended, by metric."""
    ended = [each for each in site.json("alerts", "--all") if each["resolution"]]
    return {(each["metric"], each["resolution"]) for each in ended}


def drift_alerts(site):
    return {each["id"] for each in site.json("alerts") if each["severity"] == "critical"}


def told(site, status):
    """The channel and metric of each alert that the receiver was sent with this status."""
    return {each[1:] for page in site.pages() for each in page if each[0] == status}


@contextmanager
def reads(site, failing=None):
    """Lists the weeks that are read. `failing` maps some to the error that reading them raises."""
    weeks, read = [], SqlSource.read

    def listed(source, window, negative=None):
        weeks.append(round((window.start - site.start) / WEEK))
        if error := (failing or {}).get(weeks[-1]):
            raise error
        return read(source, window, negative)

    with patch.object(SqlSource, "read", listed):
        yield weeks


class Crash(BaseException):
    pass


@contextmanager
def crashing(at):
    """Loses this commit and all after it, as a kill would. Lists those that were tried."""
    commits, write = [], Lease.write

    @contextmanager
    def doomed(lease):
        with write(lease) as db:
            yield db
            commits.append(lease.name)
            if len(commits) >= at:
                raise Crash

    with patch.object(Lease, "write", doomed), suppress(Crash):
        yield commits
