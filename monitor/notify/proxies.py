"""Which proxy a request goes through, by the environment's variables."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

from urllib3.util import Url, parse_url

from monitor import redact


def proxy_for(url: Url) -> Url | None:
    proxies = getproxies()
    address = proxies.get(url.scheme or "")
    exempt = proxies.get("no", "").split(",")
    if not address or proxy_bypass(url.netloc or "") or any(_holds(each, url) for each in exempt):
        return None
    address = address if "://" in address else f"http://{address}"
    redact.remember_database_url(address)
    return parse_url(address)


def _holds(network: str, url: Url) -> bool:
    """For a range such as 10.0.0.0/8, which the standard library reads as a name."""
    with suppress(ValueError):
        host = ip_address((url.host or "").strip("[]"))
        return host in ip_network(network.strip(" []"), strict=False)
    return False
