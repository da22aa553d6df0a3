"""What all figures share."""

import io

from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = {
    "bp": "#666666",
    "dropout": "#0072B2",
    "shakeout": "#D55E00",
    "l1": "#009E73",
    "l2": "#56B4E9",
    "elastic-net": "#CC79A7",
    "early-stopping": "#000000",
    "soft-weight-sharing": "#E69F00",
}


def new_figure(title: str, width: float, height: float = 3.9) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure


def png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, metadata={"Software": None})
    return content.getvalue()
