"""Stands between a peer and the model's server, and adds up the tokens that the server reports."""

import hashlib
import json
import re
import threading
import urllib.error
import urllib.request
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

# A peer that has not answered by then is going round in circles.
MAX_REQUESTS = 12


@dataclass
class Tally:
    requests: int = 0
    tokens: int = 0


class Meter(HTTPServer):
    def __init__(self, upstream: str, cache: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = upstream.removesuffix("/").removesuffix("/v1")
        self.cache = cache
        self.tally = Tally()
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, path: str, body: bytes) -> tuple[int, str]:
        if self.tally.requests == MAX_REQUESTS:
            return 400, json.dumps({"error": {"message": f"a case may make {MAX_REQUESTS} requests"}})
        kept = self.cache and self.cache / f"{hashlib.sha256(body).hexdigest()}.json"
        if kept and kept.exists():
            exchange = json.loads(kept.read_text())
        else:
            exchange = self.forward(path, body)
            if kept and exchange["status"] == 200:
                kept.write_text(json.dumps(exchange))
        self.tally.requests += 1
        self.tally.tokens += max(map(int, re.findall(r'"total_tokens": ?(\d+)', exchange["reply"])), default=0)
        return exchange["status"], exchange["reply"]

    def forward(self, path: str, body: bytes) -> dict[str, object]:
        request = urllib.request.Request(self.upstream + path, body, {"content-type": "application/json"})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return {"request": json.loads(body), "status": response.status, "reply": response.read().decode()}


class Relay(BaseHTTPRequestHandler):
    server: Meter

    def do_POST(self) -> None:
        status, reply = self.server.reply(self.path, self.rfile.read(int(self.headers["content-length"])))
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if reply.startswith("data:") else "application/json")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass
