"""A plain HTTP client of a user's inspector. It follows no redirect and keeps no cookie."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlencode


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


class Site:
    def __init__(self, user):
        started = user.json("ui")
        self.url, self.origin = started["url"], started["base_url"]
        self.port, self.token = started["port"], started["token"]
        self.bearer = {"Authorization": f"Bearer {self.token}"}

    def send(self, verb, path, body=None, headers=None):
        """With the bearer token, unless `headers` says otherwise."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request(verb, path, body, self.bearer if headers is None else headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def api(self, verb, path, /, **body):
        """The result of a request that must succeed."""
        reply = self.send(verb, path, json.dumps(body) if body else None)
        assert reply.status == 200, (path, reply.text)
        return reply.json()

    def get(self, path):
        return self.api("GET", path)

    def submit(self, path, /, **fields):
        return self.send("POST", path, urlencode(fields, doseq=True))
