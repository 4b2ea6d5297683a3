"""Traces plain runs, and writes a linker script that puts the functions which they execute side by side.

Linux maps at least 64 KB of a program around each page that it touches. Scattered among the rest, these functions would
bring most of the binary into memory. A list that has grown stale only does less good.
"""

import re
import subprocess
import sys
from pathlib import Path

from trial import CREW, CREWKIT, Work, environment, prepare_crewkit, scripted_model, staged


def executed(work: Work, flags: list[str], model: str) -> set[str]:
    with staged(work, model) as (job, folder):
        tracer = ["valgrind", "--tool=callgrind", "--demangle=no", "--callgrind-out-file=trace"]
        arguments = [it for it in prepare_crewkit(job, folder, CREWKIT) if it not in ("--json", "--quiet")]
        command = [*tracer, CREW, *arguments, *flags]
        subprocess.run(command, cwd=folder, env=environment(folder, model), capture_output=True, check=True)
        return set(re.findall(r"^c?fn=\(\d+\) ([^'\s]+)", (folder / "trace").read_text(), re.MULTILINE))


def pattern(symbol: str) -> str:
    """Matches the function whatever the hashes and the serial number in its name, which change with each build."""
    hashes = r"17h[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{8,12}_|\.\d+$|(?<=aws_lc_)[0-9_]+"
    return re.sub(hashes, "*", symbol).removesuffix("*") + "*"


def main() -> None:
    with scripted_model() as model:
        names = executed(Work(tasks=2, calls=2), [], model) | executed(Work(calls=1), ["--json", "--no-journal"], model)
    own = set(subprocess.check_output(["nm", "--just-symbols", "--defined-only", CREW], text=True).split())
    lines = "".join(f".text.{one}\n" for one in sorted({pattern(name) for name in names & own}))
    script = f"SECTIONS {{ .text.hot : {{ *(\n.text.unlikely.*\n{lines}) }} }} INSERT BEFORE .text;\n"
    Path(sys.argv[1]).write_text(f"/* Written by scripts/hot-code, and used by scripts/package. */\n{script}")


main()
