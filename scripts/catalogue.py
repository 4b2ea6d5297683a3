#!/usr/bin/env python3
"""Cuts crewllm's model catalogue from LiteLLM's: `scripts/catalogue.py VERSION`. It runs none of LiteLLM's code."""

import datetime
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

CRATE = Path(__file__).resolve().parent.parent / "crewllm"
SAME_NAMES = ["anthropic", "azure", "cerebras", "dashscope", "deepinfra", "deepseek", "gemini", "groq", "mistral"]
SAME_NAMES += ["nvidia_nim", "openai", "openrouter", "perplexity", "together_ai", "xai"]
# LiteLLM's name for a provider, and our prefix.
PREFIXES = {name: name for name in SAME_NAMES} | {
    "bedrock": "bedrock",
    "bedrock_converse": "bedrock",
    "vertex_ai-anthropic_models": "vertex_ai",
    "vertex_ai-language-models": "vertex_ai",
}
PRICES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]
COLUMNS = "model, window, output limit, vision, end date, prices, and the prompt size above which other prices hold"


def prices(entry: dict[str, Any], suffix: str = "") -> str:
    """In dollars for a million tokens. LiteLLM has 0 for a price that it does not know."""
    return ",".join(f"{entry[key + suffix] * 1e6:.6g}" if entry.get(key + suffix) else "" for key in PRICES).rstrip(",")


def long_prompt_prices(entry: dict[str, Any]) -> list[str]:
    for thousands in (100, 128, 200, 256, 272, 512):
        suffix = f"_above_{thousands}k_tokens"
        if entry.get(PRICES[0] + suffix):
            return [str(thousands * 1000), prices(entry, suffix)]
    return []


def row(entry: dict[str, Any]) -> str:
    limits = [str(int(entry[key])) if entry.get(key) else "" for key in ("max_input_tokens", "max_output_tokens")]
    vision = {True: "y", False: "n", None: ""}[entry.get("supports_vision")]
    cells = [*limits, vision, entry.get("deprecation_date", ""), prices(entry), *long_prompt_prices(entry)]
    return "\t".join(cells).rstrip("\t")


def rows(catalogue: dict[str, dict[str, Any]]) -> dict[str, str]:
    found = {}
    for key, entry in catalogue.items():
        prefix = PREFIXES.get(entry.get("litellm_provider", ""))
        name = key.removeprefix(f"{prefix}/").lower()
        is_for_one_region = prefix in ("azure", "bedrock") and "/" in name
        if prefix and entry.get("mode") in ("chat", "responses") and not is_for_one_region and row(entry):
            found[f"{prefix}/{name}"] = row(entry)
    return found


def main(version: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, f"litellm=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            catalogue = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
            licence = wheel.read(f"litellm-{version}.dist-info/licenses/LICENSE").decode()
    today = datetime.datetime.now(datetime.UTC).date()
    # The lines stay sorted, these comments included, because a model is looked up by bisection.
    lines = [
        f"# {today}: cut from LiteLLM {version} by scripts/catalogue.py. Its notice is in LICENSE-CATALOGUE.",
        f"# Columns: {COLUMNS}.",
        *sorted(f"{name}\t{cells}" for name, cells in rows(catalogue).items()),
    ]
    (CRATE / "src/catalogue.tsv").write_text("\n".join(lines) + "\n")
    notice = licence[licence.index("MIT License") :]
    (CRATE / "LICENSE-CATALOGUE").write_text(f"src/catalogue.tsv is cut from LiteLLM's list of models.\n\n{notice}")


main(sys.argv[1])
