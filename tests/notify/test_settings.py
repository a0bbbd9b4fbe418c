from pkgutil import iter_modules
from typing import get_args

import pytest

from monitor.config.receivers import Receiver
from monitor.errors import InputError
from monitor.notify import receivers

URL = "http://127.0.0.1:9/hush"


@pytest.mark.parametrize(
    ("receiver", "fault"),
    [
        ({}, "type webhook needs a url"),
        ({"type": "slack", "url": [URL, URL]}, "url: only type alertmanager takes several"),
        ({"type": "pagerduty", "url": URL}, "needs a routing_key"),
        ({"url": URL, "routing_key": "hush"}, "routing_key: is only for type pagerduty"),
        ({"type": "teams", "url": URL, "advice": True}, "advice: is only for type webhook"),
        ({"url": URL, "secret": "hush-secret!"}, "secret: write whsec_"),
        ({"url": URL, "secret": "whsec_hush"}, "secret: write whsec_"),
        ({"url": URL, "headers": {"X-Key": "hush\nHost: b"}}, "X-Key must be one line"),
        ({"url": URL, "headers": {"X-Key:hush": "a"}}, "headers: write `Name: value`"),
        ({"url": URL, "headers": {"Content-Length": "1"}}, "is set for each request"),
    ],
)
def test_a_wrong_receiver_is_refused_without_quoting_its_secrets(desk, receiver, fault):
    with pytest.raises(InputError) as error:
        desk.configure(receiver)

    assert "receivers[0]" in str(error.value)
    assert fault in str(error.value)
    assert "hush" not in str(error.value)


def test_each_type_in_the_config_has_a_module():
    modules = {module.name for module in iter_modules(receivers.__path__)}

    assert modules == set(get_args(Receiver.model_fields["type"].annotation))
