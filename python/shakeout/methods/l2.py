"""More weight decay."""

from .elastic_net import L2, Penalty

METHOD = Penalty("l2", "L2", "#56B4E9", place=4, settings=(L2,))
