"""The pages with which web servers list a folder."""

from __future__ import annotations

import contextlib
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit


class _LinkCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.targets += [value for name, value in attrs if name == "href" and value]


def links_below(address: str, page: bytes) -> dict[str, str]:
    """Returns the real name and the relative link of each file and folder that a page lists.

    Links that sort the page, or lead up or to another site, are left out.
    """
    collector = _LinkCollector()
    collector.feed(page.decode(errors="surrogateescape"))
    base = urlsplit(address)
    base = base._replace(path=base.path.rstrip("/") + "/", query="")
    folder = [unquote(part) for part in base.path.split("/")[:-1]]
    links: dict[str, str] = {}
    for target in collector.targets:
        with contextlib.suppress(ValueError):  # The link is malformed.
            link = urlsplit(urljoin(base.geturl(), target.strip()))
            *start, relative = link.path.split("/", len(folder))
            if link.hostname != base.hostname or list(map(unquote, start)) != folder:
                continue
            name = unquote(relative, errors="surrogateescape")
            if not name or {"", ".", ".."}.intersection(name.removesuffix("/").split("/")):
                continue
            # A file's query may be its signature. A folder's only passes the sort order on.
            if link.query and not name.endswith("/"):
                links.setdefault(name, f"{relative}?{link.query}")
            else:
                links[name] = relative
    return links
