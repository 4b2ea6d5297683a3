"""A scripted model that reads the page in its prompt, if there is one, and answers with the draft there.

It prints its address.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_message(messages: list[dict[str, str]]) -> dict[str, object]:
    page, draft = (messages[0]["content"].split(f"<{tag}>")[1].split(f"</{tag}>")[0] for tag in ("page", "draft"))
    if not page or messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": draft}
    function = {"name": "fetch_page", "arguments": json.dumps({"text": page})}
    return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}


class Writer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = {"choices": [{"message": next_message(request["messages"]), "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Writer)
print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()
