"""Serves tools over MCP's standard streams, with the standard library alone."""

from __future__ import annotations

import atexit
import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, NoReturn

Json = dict[str, Any]

# How long the project's own exit handlers may take once the client has gone.
GRACE_SECONDS = 0.8


class Tool(NamedTuple):
    description: str
    parameters: Json
    run: Callable[[Json], object]


class Refusal(Exception):
    """A failure whose message is all that there is to say."""


class Cancelled(BaseException):
    """Raised within a call that the client has given up, so that it does nothing more."""


class Wire:
    """Make it before any of the project's code runs, so that nothing which that code prints or reads is a message."""

    def __init__(self) -> None:
        self.incoming = os.fdopen(os.dup(0), "rb")
        self.outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.tools: dict[str, Tool] = {}
        self.writing = threading.Lock()
        # The thread of each call that is under way, by the request's id.
        self.running: dict[object, int] = {}
        self.requests: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self.main_thread_is_busy = threading.Lock()
        self.for_main_thread: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        threading.Thread(target=self.read, daemon=True).start()

    def serve(self, load: Callable[[], dict[str, Tool]]) -> NoReturn:
        try:
            self.tools = load()
        except BaseException as error:  # The project may call sys.exit as it is imported.
            print(explain_with_line(error), file=sys.stderr)
            leave(1)
        if sys.platform != "win32":
            signal.signal(signal.SIGURG, lambda *_: None)
        threading.Thread(target=self.dispatch, daemon=True).start()
        while request := self.for_main_thread.get():
            reply = self.answer(request)
            self.main_thread_is_busy.release()
            self.send(reply)
        leave(0)

    def read(self) -> None:
        for line in self.incoming:
            self.requests.put(json.loads(line))
        self.for_main_thread.put(None)
        # The main thread may be stuck in an import or a call, and nothing may outlive the client.
        threading.Event().wait(GRACE_SECONDS)
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)

    def dispatch(self) -> None:
        """Calls run on the thread that imported the code whenever it is free, as an SQLite connection demands."""
        while request := self.requests.get():
            if request.get("method") == "notifications/cancelled":
                self.cancel(request["params"].get("requestId"))
            if "id" not in request or "method" not in request:
                continue
            if self.main_thread_is_busy.acquire(blocking=False):
                self.for_main_thread.put(request)
            else:
                threading.Thread(target=lambda it: self.send(self.answer(it)), args=[request], daemon=True).start()

    def cancel(self, request: object) -> None:
        import ctypes

        if thread := self.running.pop(request, None):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))
            # A signal wakes the main thread from a wait, and its handler is where the exception is raised.
            if sys.platform != "win32" and thread == threading.main_thread().ident:
                signal.pthread_kill(thread, signal.SIGURG)

    def answer(self, request: Json) -> Json:
        method = request["method"]
        result: Json
        if method == "initialize":
            server = {"name": "python", "version": sys.version.split()[0]}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        elif method == "tools/list":
            listed = self.tools.items()
            result = {
                "tools": [{"name": n, "description": t.description, "inputSchema": t.parameters} for n, t in listed]
            }
        elif method == "tools/call":
            result = self.call(request["id"], request["params"]["name"], request["params"].get("arguments") or {})
        elif method == "ping":
            result = {}
        else:
            return {"id": request["id"], "error": {"code": -32601, "message": f"there is no method {method}"}}
        return {"id": request["id"], "result": result}

    def call(self, request: object, name: str, arguments: Json) -> Json:
        try:
            self.running[request] = threading.get_ident()
            return {"content": [{"type": "text", "text": as_text(awaited(self.tools[name].run(arguments)))}]}
        except BaseException as error:  # A tool may call sys.exit.
            return {"content": [{"type": "text", "text": explain(error)}], "isError": True}
        finally:
            self.running.pop(request, None)

    def send(self, reply: Json) -> None:
        with self.writing:
            self.outgoing.write(json.dumps({"jsonrpc": "2.0", **reply}).encode() + b"\n")
            self.outgoing.flush()


def leave(status: int) -> NoReturn:
    """Exits without waiting for the project's own threads."""
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)


class Coroutines:
    """One event loop for all calls, so that an async client which a module keeps goes on working."""

    starting = threading.Lock()
    loop: Any = None

    @classmethod
    def run(cls, coroutine: Coroutine[Any, Any, object]) -> object:
        import asyncio  # It takes longer to import than all the rest.

        with cls.starting:
            if cls.loop is None:
                cls.loop = asyncio.new_event_loop()
                threading.Thread(target=cls.loop.run_forever, daemon=True).start()
        future = asyncio.run_coroutine_threadsafe(coroutine, cls.loop)
        try:
            return future.result()
        finally:
            future.cancel()


def awaited(value: object) -> object:
    return Coroutines.run(value) if isinstance(value, Coroutine) else value


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        plain = json.dumps(value, default=as_plain, ensure_ascii=False)
    except (TypeError, ValueError):
        return str(value)
    return str(json.loads(plain)) if plain.startswith('"') else plain


def as_plain(value: Any) -> object:
    """What JSON can hold of a value that it has no form for."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, (set, frozenset)) or hasattr(value, "__next__"):
        return list(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return getattr(value, "_value_", str(value))


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"


def explain_with_line(error: BaseException) -> str:
    """The error, after the last line of the project's own that led to it."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if os.path.isfile(frame.filename) and not is_installed(frame.filename)]
    return f"{own[-1].filename}:{own[-1].lineno}: {explain(error)}" if own else explain(error)


def is_installed(path: str) -> bool:
    return "site-packages" in path or path.startswith(os.path.dirname(os.__file__))
