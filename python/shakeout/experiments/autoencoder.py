"""The paper's Figures 2 and 3: sparsity in an autoencoder, beside what it costs."""

import numpy as np

from ..data import dataset_of, mean_image
from ..description import Regulariser, RunSpec
from ..report.csv_text import as_csv
from ..stored import filled
from ..tasks.reconstruction import PIXEL_SCALE
from ..training import Sweeper
from ..training.model import Model
from .experiment import Files, Scope, require_finished

TAU = 0.5
SWEPT_C = (0.01, 0.03, 0.1, 0.25, 0.5, 1, 10)
FIGURE_2_C, FIGURE_3_C = (0, 1, 10), (0, 0.5)
SMALL = 0.01


class Autoencoder:
    """All methods get one schedule."""

    accepts = ("data", "sizes", "c", "iterations")

    def planned(self, scope: Scope, sweeper: Sweeper) -> list[RunSpec]:
        base = scope.base("autoencoder", "mnist", scope.one_size(None))
        regularisers = [Regulariser(method="bp"), Regulariser(method="dropout", tau=TAU)]
        regularisers += [
            filled(Regulariser, {"method": "shakeout", "tau": TAU}, {"c": c})
            for c in sorted(scope.c or SWEPT_C)
        ]
        return [base.model_copy(update={"regulariser": each}) for each in regularisers]

    def run(self, scope: Scope, sweeper: Sweeper) -> Files:
        from ..report import autoencoder_figures as figures  # matplotlib is slow to import.

        specs = self.planned(scope, sweeper)
        records = sweeper.run(specs, keep_weights=True)
        require_finished(records)
        weights = {
            spec.regulariser: Model.of_run(sweeper.folder_of(spec)).net.params["encode"][0].data
            for spec in specs
        }
        points = {
            each: (
                100 * float(np.mean(np.abs(weights[each]) < SMALL)),
                (record.test_error or 0) / 100,
            )
            for each, record in zip(weights, records, strict=True)
        }
        dataset = dataset_of(specs[0].data, sweeper.data_dir)
        dead = (
            float(np.mean(np.square(dataset.test.images - mean_image(dataset.train)), dtype=float))
            * PIXEL_SCALE**2
        )
        rows = [(each.method, each.tau, each.c, *point) for each, point in points.items()]
        header = ("method", "tau", "c", "percent_below_0.01", "test_squared_error")
        return {
            "autoencoder.csv": as_csv(header, [*rows, ("mean-image", None, None, None, dead)]),
            "autoencoder-weights.png": figures.distributions_png(
                {k: w for k, w in weights.items() if k.c in FIGURE_2_C}
            ),
            "autoencoder-features.png": figures.features_png(
                {k: w for k, w in weights.items() if k.c in FIGURE_3_C}, specs[0].data.shape
            ),
            "autoencoder-trade.png": figures.trade_png(points, dead, SMALL),
        }
