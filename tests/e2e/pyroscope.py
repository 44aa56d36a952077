"""A stand-in for Grafana Pyroscope's push API, on loopback, with the default limits of its pkg/validation.

Where the real server would silently shorten or hide something, this one refuses it.
"""

import json
import re
import threading
import time
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pprof import Message, Pprof

PATH = "/push.v1.PusherService/Push"
BURST_BYTES, PROFILE_BYTES, SAMPLES, DEPTH, SYMBOL_BYTES = 2 << 20, 4 << 20, 16000, 1000, 65535
LABELS, LABEL_NAME_BYTES, LABEL_VALUE_BYTES, AGE_SECONDS, LEAD_SECONDS = 30, 1024, 2048, 3600, 600
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
HANG, DROP = "hang", "drop"

Series = namedtuple("Series", "labels profile")
Request = namedtuple("Request", "path headers body time")


class Refusal(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Refusal(message)


def decode(body):
    for series in Message(body).parts(1):
        pairs = [(pair.one(1).decode(), pair.one(2).decode()) for pair in series.parts(1)]
        need(len(dict(pairs)) == len(pairs), "duplicate label name")
        for sample in series.parts(2):
            yield Series(dict(pairs), Pprof(sample.one(1)))


def validate(labels, profile):
    need(len(labels) <= LABELS, "too many labels")
    need(NAME.fullmatch(labels.get("__name__", "")) and labels.get("service_name"), "no name or no service")
    for name, value in labels.items():
        need(NAME.fullmatch(name) and len(name) <= LABEL_NAME_BYTES, "invalid label name")
        need(len(value.encode()) <= LABEL_VALUE_BYTES, "label value too long")
    need(-LEAD_SECONDS < time.time() - profile.time_ns / 1e9 < AGE_SECONDS, "outside of ingestion window")
    need(profile.size <= PROFILE_BYTES and len(profile.samples) <= SAMPLES, "profile too large")
    need(all(NAME.fullmatch(name) for name, _ in profile.types), "invalid sample type")
    need(all(len(text.encode()) <= SYMBOL_BYTES for text in profile.strings), "symbol too long")
    need(all(len(sample.locations) <= DEPTH for sample in profile.samples), "stack too deep")
    need(not any(sample.labels for sample in profile.samples), "each sample label starts a series")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answers.pop(0) if self.server.answers else self.server.take(request)
        if answer in (HANG, DROP):
            self.close_connection = True
            if answer == HANG:
                self.rfile.read()
            return
        status, headers, text = answer
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)


class Pyroscope(ThreadingHTTPServer):
    """The first requests get `answers`: each HANG, DROP, or a status, headers and a body. `series` is what it took."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.series, self.lock = [], [], [], threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take(self, request):
        if not request.path.endswith(PATH) or request.headers["Content-Type"] != "application/proto":
            return 404, {}, b"404 page not found\n"
        try:
            new = list(decode(request.body))
            need(new, "no profiles received")
            if sum(each.profile.size + len(str(each.labels)) for each in new) > BURST_BYTES:
                return 429, {}, b'{"code":"resource_exhausted","message":"push rate limit exceeded"}'
            for each in new:
                validate(*each)
            with self.lock:
                keys = {(str(labels), profile.time_ns // 10**6) for labels, profile in self.series + new}
                need(len(keys) == len(self.series + new), "a query would drop a profile as a duplicate")
                self.series += new
        except Refusal as refusal:
            return 400, {}, json.dumps({"code": "invalid_argument", "message": str(refusal)}).encode()
        return 200, {"Content-Type": "application/proto"}, b""

    def stacks(self, **labels):
        """What a query for those labels would sum."""
        sums = Counter()
        for each in self.series:
            if labels.items() <= each.labels.items():
                sums.update(each.profile.stacks())
        return dict(sums)
