from tests.pipeline.shop import without_amount


def test_a_pager_that_takes_everything_is_paged_when_a_daily_warning_turns_critical(shop):
    shop.config["receivers"][0] |= {"type": "pagerduty", "routing_key": "R0UT1NG"}
    shop.live(2, lambda rows: rows.assign(amount=rows.amount.mask(rows.index < 36)))
    shop.live(2, without_amount, release=1)

    events = shop.receiver.bodies
    assert [each["payload"]["severity"] for each in events] == ["warning", "critical"]
    assert events[0]["dedup_key"] != events[1]["dedup_key"]
