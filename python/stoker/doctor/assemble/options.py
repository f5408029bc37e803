"""Finds the script's own options behind the settings that advice speaks of.

`if step % args.eval_interval == 0:` says what to change far better than "evaluate less often".
"""

from __future__ import annotations

import ast
import linecache
from collections.abc import Collection, Iterator, Mapping, Sequence

from stoker.doctor.assemble.frames import parsed

_KEYWORDS = ("num_workers", "batch_size")


def _last_name(node: ast.expr) -> str:
    """`n` for `n`, `args.n`, `config["n"]` and absl's `_N.value`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return node.slice.value if isinstance(node.slice.value, str) else ""
    if isinstance(node, ast.Attribute):
        return _last_name(node.value).strip("_").lower() if node.attr == "value" else node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _declared_flags(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """The variables that argparse, click or absl fill, each with its flag."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        method = _last_name(call.func)
        texts = [a.value for a in call.args if isinstance(a, ast.Constant)]
        names = [text for text in texts if isinstance(text, str)]
        if method.startswith("DEFINE_") and names:
            yield names[0], f"--{names[0]}"
        elif method in ("add_argument", "option") and names:
            flag = next((name for name in names if name.startswith("--")), names[0])
            given = (getattr(k.value, "value", "") for k in call.keywords if k.arg == "dest")
            if flag.startswith("-"):
                yield str(next(given, flag.lstrip("-").replace("-", "_"))), flag


def _given_flags(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Scripts also read their flags in ways of their own, so those on the command line count."""
    for flag in (word.partition("=")[0] for word in command if word.startswith("--")):
        yield flag[2:].rpartition(".")[2].replace("-", "_"), flag


def _interval(test: ast.expr) -> ast.expr | None:
    """The `n` of a condition such as `step % n == 0`."""
    remainders = (n for n in ast.walk(test) if isinstance(n, ast.BinOp) and type(n.op) is ast.Mod)
    return next((n.right for n in remainders if not isinstance(n.left, ast.Constant)), None)


def find_options(
    paths: Mapping[str, str], lines: Collection[str], command: Sequence[str]
) -> dict[str, str]:
    """Returns `record.Rank.options`, for those of the `file:line`s that run at an interval."""
    trees = {file: parsed("".join(linecache.getlines(path))) for file, path in paths.items()}
    flags = dict(_given_flags(command))
    for declaring in filter(None, trees.values()):
        flags.update(_declared_flags(declaring))
    options: dict[str, str] = {}
    given: dict[str, set[str]] = {keyword: set() for keyword in _KEYWORDS}
    for file, tree in trees.items():
        for node in ast.walk(tree) if tree else ():  # inner conditions come later, and win
            if isinstance(node, ast.keyword) and node.arg in given:
                given[node.arg].add(flags.get(_last_name(node.value), ""))
            elif isinstance(node, ast.If) and (interval := _interval(node.test)):
                name = _last_name(interval)
                written = f"`{name}`" if name else "the interval"
                option = flags.get(name, f"{written} at {file}:{node.lineno}")
                numbers = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
                options.update({line: option for n in numbers if (line := f"{file}:{n}") in lines})
    for keyword, found in given.items():
        if len(named := found - {""}) == 1:  # with several, it is unclear which feeds the training
            options[keyword] = named.pop()
    return options
