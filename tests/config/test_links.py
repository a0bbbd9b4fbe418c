"""What links start with."""

import socket

import pytest


@pytest.mark.parametrize(
    ("listen", "base_url"),
    [
        ("0.0.0.0:80", "http://this-host:80"),
        ("0:80", "http://this-host:80"),
        ("[::]:80", "http://this-host:80"),
        ("[0:0:0:0:0:0:0:0]:80", "http://this-host:80"),
        ("127.0.0.1:80", "http://127.0.0.1:80"),
        ("[::1]:80", "http://[::1]:80"),
        ("localhost:80", "http://localhost:80"),
    ],
)
def test_links_name_the_host_in_place_of_a_wildcard(load, monkeypatch, listen, base_url):
    monkeypatch.setattr(socket, "gethostname", lambda: "this-host")

    assert load(top=f"listen: '{listen}'\npublic: true").base_url == base_url


def test_external_url_wins(load):
    config = load(top="listen: 0.0.0.0:80\npublic: true\nexternal_url: https://ml.example/roc/")

    assert config.base_url == "https://ml.example/roc"
