"""An agent on the official Python A2A server, on $PORT. It asks for a city, and then tells the weather there.

Usage: a2a_server.py VERSION
"""

import os
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette


class Weather(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            await updater.requires_input(updater.new_agent_message([new_text_part("Which city?")]))
        else:
            await updater.start_work()
            await updater.add_artifact([new_text_part(f"Rain in {context.get_user_input()}")])
            await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError


port, version = int(os.environ["PORT"]), sys.argv[1]
interface = AgentInterface(url=f"http://127.0.0.1:{port}/rpc", protocol_binding="JSONRPC", protocol_version=version)
card = AgentCard(
    name="Weather", description="Tells the weather.", capabilities=AgentCapabilities(), supported_interfaces=[interface]
)
calls = create_jsonrpc_routes(
    DefaultRequestHandler(Weather(), InMemoryTaskStore(), card), "/rpc", None, version == "0.3"
)
uvicorn.run(Starlette(routes=[*create_agent_card_routes(card), *calls]), host="127.0.0.1", port=port)
