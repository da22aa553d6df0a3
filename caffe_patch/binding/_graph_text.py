"""The text of caffe.draw's nodes."""

import re
from typing import Any

from ._layer_specs import WINDOW_FIELDS

KEYWORDS = ("digraph", "edge", "graph", "node", "strict", "subgraph")


def escaped(text: str, special: str = "") -> str:
    """Graphviz shows the result as `text`, whatever it holds."""
    return re.sub(f'([\\\\"{re.escape(special)}])', r"\\\1", text).replace("&", "&amp;")


def in_record(text: str) -> str:
    return escaped(text, "{}|<>")


def identifier(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in KEYWORDS
    return name if is_plain else f'"{escaped(name)}"'


def window_lines(param: Any) -> list[str]:
    """Of a ConvolutionParameter or a PoolingParameter."""
    if getattr(param, "global_pooling", False):
        return ["global"]
    lines = []
    for field, stem, default in WINDOW_FIELDS:
        sizes = getattr(param, field)
        if param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w"):
            sizes = [getattr(param, f"{stem}_h"), getattr(param, f"{stem}_w")]
        sizes = [sizes] if isinstance(sizes, int) else list(sizes) or [default]
        shown = sizes if len(set(sizes)) > 1 else sizes[:1]
        lines.append(f"{field.replace('_', ' ')}: {'x'.join(map(str, shown))}")
    return lines


def shakeout_lines(param: Any) -> list[str]:
    return [f"tau: {param.dropout_ratio:g}", f"c: {param.shakeout_scale:g}"]
