"""What mock package registries have in common."""

import datetime

SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"
OLD = "2020-01-01T00:00:00.000Z"


def hours_ago(hours):
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=hours)).isoformat()
