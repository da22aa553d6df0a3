"""Plain back-propagation."""

from ._base import Method

# The methods' colours are Okabe and Ito's, which stay apart under colour blindness.
METHOD = Method("bp", "BP", "#666666", place=0)
