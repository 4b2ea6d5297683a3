"""Takes a served refund desk for a model, with OpenAI's own client, and prints what it is told.

Usage: openai_client.py URL TOKEN
"""

import sys

from openai import APIError, OpenAI
from openai.types.chat import ChatCompletionMessageParam

client = OpenAI(base_url=f"{sys.argv[1]}/v1", api_key=sys.argv[2])
model = client.models.list().data[0].id


def said(text: str) -> list[ChatCompletionMessageParam]:
    return [
        {"role": "user", "content": "I am Zoë"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": text},
    ]


def whole(text: str) -> str | None:
    return client.chat.completions.create(model=model, messages=said(text), temperature=0.2).choices[0].message.content


def streamed(text: str) -> str | None:
    with client.chat.completions.stream(
        model=model, messages=said(text), stream_options={"include_usage": True}
    ) as stream:
        completion = stream.get_final_completion()
    assert completion.usage
    return completion.choices[0].message.content


for ask in (whole, streamed):
    for text in ("recall Zoë", "refund A-7", "fail"):
        try:
            print(f"{model} {ask.__name__}:", ask(text))
        except APIError as error:
            print(f"{model} {ask.__name__} raised:", error.code)
