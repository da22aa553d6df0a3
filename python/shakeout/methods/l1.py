"""The lasso's penalty alone."""

from .elastic_net import L1, Penalty

METHOD = Penalty("l1", "L1", "#009E73", place=3, settings=(L1,))
