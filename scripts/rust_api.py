#!/usr/bin/env python3
"""Prints what `crewkit` exports, one item a line, from the pages that `cargo doc` has just written.

Those pages show what is re-exported from the inner crates, which rustdoc's JSON leaves out.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

PAGES = Path(__file__).resolve().parent.parent / "target/doc/crewkit"
# Of the traits that a type has unasked, these are the ones that programs come to rely on.
PROMISED_AUTO_TRAIT = re.compile(r" (Send|Sync|Unpin) for ")


def text(markup: str) -> str:
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", markup.replace('<div class="where">', " ")))


def one_line(declaration: str) -> str:
    return " ".join(declaration.split()).replace("( ", "(").replace(", )", ")").rstrip(" {,")


def headers(markup: str) -> Iterator[tuple[str, str]]:
    for level, header in re.findall(r'<h([34]) class="code-header">(.*?)</h[34]>', markup, re.DOTALL):
        yield level, one_line(text(header))


def items(page: str) -> Iterator[str]:
    page = re.split(r'<h2 id="blanket-implementations"|<script type="text/json"', page)[0]
    page = re.sub(r'<h2 id="(deref-methods|aliased-type).*?(?=<h2 id="trait-impl|$)', "", page, flags=re.DOTALL)
    declared, _, automatic = page.partition('<h2 id="synthetic-implementations"')
    for declaration in re.findall(r'<pre class="rust item-decl">(.*?)</pre>', declared, re.DOTALL):
        # A trait's methods and an enum's variants are listed one by one, so that adding one adds a line.
        members = re.sub(r" *// .*|\n}$", "", text(declaration))
        yield from map(one_line, re.split(r"\n {4,5}(?=[\w#])(?!where)", members))
    is_inherent = False
    implementation = ""
    for level, header in headers(declared):
        if level == "3":
            is_inherent = header.startswith("impl") and " for " not in header
            implementation = header
        elif header.startswith("type ") and implementation.startswith("impl") and not is_inherent:
            yield f"{implementation}: {header}"
        if (header.startswith("impl") and not is_inherent) or (level == "4" and is_inherent):
            yield header
    yield from (header for _, header in headers(automatic) if PROMISED_AUTO_TRAIT.search(header))


def main() -> None:
    listed = re.findall(r'<li><a href="([^"#]+)">([^<]+)</a>', (PAGES / "all.html").read_text())
    for link, name in sorted(listed, key=lambda item: item[1]):
        lines = sorted(set(items((PAGES / link).read_text())))
        print("".join(f"{name}: {line}\n" for line in lines if line), end="")
    for module in ["crewkit", "crewkit/prelude"]:
        names = re.findall(r'id="reexport\.(\w+)"', (PAGES.parent / module / "index.html").read_text())
        print("".join(f"{module}: pub use {name}\n" for name in sorted(names)), end="")


main()
