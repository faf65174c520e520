"""Fronts for a real Prometheus that refuse what the documentation of each managed store rules out."""

import hashlib
import hmac
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlsplit

import requests

from connectors.prometheus import promql

TOKEN, ACCESS_KEY, SECRET_KEY, REGION = "a-token", "AKIDEXAMPLE", "a-secret", "eu-west-1"
_PARAMETERS = {
    "query": {"query", "time", "timeout"},
    "query_range": {"query", "start", "end", "step", "timeout"},
    "labels": {"match[]", "start", "end"},
    "label/__name__/values": {"match[]", "start", "end"},
}


class Store:
    prefix, settings = "", {"bearer_token": TOKEN}

    def objection(self, request):
        if not self.is_signed_in(request):
            return 403, "not signed in"
        if request.endpoint not in self.parameters(request):
            return 404, "no such endpoint"
        if unknown := request.form.keys() - self.parameters(request)[request.endpoint]:
            return 400, f"unknown parameter {min(unknown)}"
        if any(float(request.form.get(name, 0)) % 1 for name in ("time", "start", "end")):
            return 400, "a time between two seconds"
        return self.objection_to_query(request.form) if "query" in request.form else None

    def is_signed_in(self, request):
        return request.headers.get("Authorization") == f"Bearer {TOKEN}"

    def parameters(self, request):
        return _PARAMETERS

    def objection_to_query(self, form):
        selectors = promql.selectors(promql.parse(form["query"]))
        return None if all(map(promql.metric_of, selectors)) else (400, "only exact metric names")

    def error(self, message):
        return {"status": "error", "error": message}

    def forwarded(self, form):
        return form

    def answer(self, text):
        return text


class Google(Store):
    prefix = "/v1/projects/shop/location/global/prometheus"

    def parameters(self, request):
        posted = request.method == "POST"
        return {name: known for name, known in _PARAMETERS.items() if posted != name.endswith("values")}

    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


class Azure(Store):
    """Ignores case, and so may answer in any. Here everything comes back in lower case."""

    def __init__(self, metrics=()):
        self.spellings = {metric.lower(): metric for metric in metrics}

    def objection_to_query(self, form):
        span = float(form.get("end", 0)) - float(form.get("start", 0))
        if span > 32 * 86_400 or (span >= 48 * 3600 and float(form["step"]) < 60):
            return 400, "invalid time range"
        if not promql.selectors(promql.parse(form["query"])):
            return 400, "a query must name a metric"
        return super().objection_to_query(form)

    def forwarded(self, form):
        query = re.sub(
            r"\w+", lambda word: self.spellings.get(word[0].lower(), word[0]), form.get("query", "")
        )
        return form | {"query": query} if query else form

    def answer(self, text):
        answer = json.loads(text)
        if isinstance(answer["data"], list):
            answer["data"] = [name.lower() for name in answer["data"]]
        elif answer["data"]["resultType"] != "scalar":
            for series in answer["data"]["result"]:
                series["metric"] = {name.lower(): value.lower() for name, value in series["metric"].items()}
        return json.dumps(answer)


class WithoutLabels(Store):
    def parameters(self, request):
        return {name: known for name, known in _PARAMETERS.items() if name != "labels"}


class Amazon(Store):
    prefix = "/workspaces/ws-1"
    settings = {"sigv4": {"region": REGION, "access_key": ACCESS_KEY, "secret_key": SECRET_KEY}}  # noqa: RUF012

    def parameters(self, request):
        return _PARAMETERS | {"rules": set()}

    def objection_to_query(self, form):
        return None

    def error(self, message):
        return {"message": message}

    def is_signed_in(self, request):
        """Signature Version 4, worked out from its specification rather than with the library that signs."""
        given = dict(re.findall(r"(\w+)=([^,]+)", request.headers.get("Authorization", "")))
        if "Signature" not in given:
            return False
        moment, names = request.headers["X-Amz-Date"], given["SignedHeaders"].split(";")
        scope = [moment[:8], REGION, "aps", "aws4_request"]
        pairs = sorted(f"{quote(k, safe='')}={quote(v, safe='')}" for k, v in parse_qsl(request.url.query))
        headers = "".join(f"{name}:{request.headers[name]}\n" for name in names)
        digest = hashlib.sha256(request.body).hexdigest()
        canonical = [request.method, request.url.path, "&".join(pairs), headers, ";".join(names), digest]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        key = f"AWS4{SECRET_KEY}".encode()
        for part in (*scope, "\n".join(["AWS4-HMAC-SHA256", moment, "/".join(scope), digest])):
            key = hmac.digest(key, part.encode(), "sha256")
        return "host" in names and (given["Credential"], given["Signature"]) == (
            "/".join([ACCESS_KEY, *scope]),
            key.hex(),
        )


@contextmanager
def in_front_of(prometheus, store):
    """Gives its `url`, and the requests that it has `refused`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            form = dict(parse_qsl(url.query) + parse_qsl(body.decode()))
            endpoint = url.path.removeprefix(f"{store.prefix}/api/v1/")
            request = SimpleNamespace(
                method=self.command, url=url, endpoint=endpoint, form=form, headers=self.headers, body=body
            )
            if objection := store.objection(request):
                front.refused.append((endpoint, objection[1], form.get("query")))
                status, text = objection[0], json.dumps(store.error(objection[1]))
            else:
                answer = requests.get(
                    f"{prometheus.url}/api/v1/{endpoint}", store.forwarded(form), timeout=30
                )
                status, text = answer.status_code, store.answer(answer.text) if answer.ok else answer.text
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        front = SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}{store.prefix}", refused=[])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield front
        finally:
            server.shutdown()
