"""Uses a served refund desk with the official Python A2A client, and prints what it is told.

Usage: a2a_client.py URL TOKEN
"""

import asyncio
import sys

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)


def show(what: str, task: Task) -> None:
    print(f"{what}:", TaskState.Name(task.status.state), *map(get_artifact_text, task.artifacts))


async def send(client: Client, text: str, context: str | None = None, task: str | None = None) -> Task:
    message = new_text_message(text, context_id=context, task_id=task, role=Role.ROLE_USER)
    first, *_ = [event async for event in client.send_message(SendMessageRequest(message=message))]
    return await client.get_task(GetTaskRequest(id=first.task.id))


async def main(url: str, token: str) -> None:
    for streaming in (True, False):
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"})
        async with await create_client(url, ClientConfig(streaming=streaming, httpx_client=http)) as client:
            paused = await send(client, "refund A-7")
            show("asked", paused)
            show("approved", await send(client, "approve", paused.context_id, paused.id))
            show("recalled", await send(client, "recall A-7", paused.context_id))
            show("failed", await send(client, "fail"))
            show("cancelled", await client.cancel_task(CancelTaskRequest(id=(await send(client, "refund B-8")).id)))
            print("listed:", (await client.list_tasks(ListTasksRequest(context_id=paused.context_id))).total_size)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
