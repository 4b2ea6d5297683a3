"""A scripted model that answers with the draft in its prompt. It prints its address."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Writer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        draft = request["messages"][0]["content"].split("<draft>")[1].split("</draft>")[0]
        reply = {"choices": [{"message": {"role": "assistant", "content": draft}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Writer)
print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()
