"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..data import SOURCES
from ..nets import ARCHITECTURES, METHODS

NOISE, SCHEDULE = "Noise", "Schedule (each net has its own defaults)"

Net = Annotated[str, Option(help=f"One of {', '.join(ARCHITECTURES)}.")]
Method = Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")]
Data = Annotated[str, Option(help=f"One of {', '.join(SOURCES)}; digits are built in.")]
DataDir = Annotated[
    Path | None,
    Option(help="Where the data's files are; also $SHAKEOUT_DATA. Without it they are downloaded."),
]
Size = Annotated[
    int | None, Option(help="Training examples; by default all, or 500 of the built-in digits.")
]
Tau = Annotated[
    float | None, Option(help="The probability of dropping a unit.", rich_help_panel=NOISE)
]
C = Annotated[
    float | None, Option("--c", help="The size of Shakeout's reversal.", rich_help_panel=NOISE)
]
K = Annotated[
    float | None,
    Option("--k", help="The gradient takes sign(w) as tanh(k w).", rich_help_panel=NOISE),
]
Iterations = Annotated[int | None, Option(help="Weight updates.", rich_help_panel=SCHEDULE)]
BatchSize = Annotated[int | None, Option(help="Examples in each.", rich_help_panel=SCHEDULE)]
LearningRate = Annotated[float | None, Option(help="At the start.", rich_help_panel=SCHEDULE)]
WeightDecay = Annotated[float | None, Option(help="The L2 factor.", rich_help_panel=SCHEDULE)]
