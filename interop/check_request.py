"""Fails unless a request fits the types in its provider's SDK: `check_request.py FORMAT REQUEST.json`."""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

# The SDKs are imported by name, because they are installed apart from the tools that check this file.
TYPES = {
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
    "ollama": ("ollama._types", "ChatRequest"),
}


def exhaust(value: object) -> None:
    """Pydantic checks the items of an `Iterable` only as they are read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            exhaust(item)


def check_typed(kind: str, body: dict[str, Any]) -> None:
    module, name = TYPES[kind]
    if kind == "ollama":
        # Its SDK takes an image as an object, and writes it as we do.
        for message in body["messages"]:
            message["images"] = [{"value": image} for image in message.get("images", [])]
    adapter = import_module("pydantic").TypeAdapter(getattr(import_module(module), name))
    exhaust(adapter.validate_python(body, extra=None if kind == "ollama" else "forbid"))


def check_gemini(body: dict[str, Any]) -> None:
    types = import_module("google.genai.types")
    for content in body.pop("contents"):
        types.Content.model_validate(content)
    types.GenerateContentConfig.model_validate(body.pop("generationConfig") | body)


def check_bedrock(body: dict[str, Any]) -> None:
    service = import_module("botocore.session").get_session().get_service_model("bedrock-runtime")
    shape = service.operation_model("ConverseStream").input_shape
    import_module("botocore.validate").validate_parameters({"modelId": "any", **body}, shape)


def check_signature(request: dict[str, Any]) -> None:
    headers = request["headers"]
    names = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    url = f"http://{headers['host']}{request['target']}"
    signed = {name: headers[name] for name in names}
    again = import_module("botocore.awsrequest").AWSRequest("POST", url, signed, request["body"].encode())
    again.context["timestamp"] = headers["x-amz-date"]
    credentials = import_module("botocore.credentials").Credentials("AKIDEXAMPLE", "the-secret-key", "the-session")
    signer = import_module("botocore.auth").SigV4Auth(credentials, "bedrock", "eu-west-1")
    signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    if not headers["authorization"].endswith(signature) or headers["x-amz-security-token"] != "the-session":
        raise SystemExit(f"botocore's signature is {signature}, and the request has {headers}")


def main(kind: str, path: str) -> None:
    request = json.loads(Path(path).read_text())
    body = json.loads(request["body"])
    match kind:
        case "sigv4":
            check_signature(request)
        case "gemini":
            check_gemini(body)
        case "bedrock":
            check_bedrock(body)
        case _:
            check_typed(kind, body)


main(*sys.argv[1:])
