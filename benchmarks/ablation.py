"""What RareClassifier loses without each member of its blend, on the real-scale tuning sets.

    python benchmarks/ablation.py DATA --trials 3

Each split is fitted once. The other members' weights are then learned again from its held-out rows.
"""

import argparse
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from protocol import load
from real_scale import METRICS, SET_ASIDE, measure, set_paths, split
from result_files import write_results

from upwell import RareClassifier
from upwell.models.rare import blend
from upwell.models.rare.members import MEMBERS


def losses(X, y, X_test, y_test, seed):
    with patch.object(blend, "_weigh", wraps=blend._weigh) as weigh:
        model = RareClassifier(random_state=seed).fit(X, y)
    scores = model.blend_.members.predict(model.features_.of(X_test, {}))[:, 0]

    def measured(kept):
        with patch.object(blend, "PRIOR_WEIGHTS", blend.PRIOR_WEIGHTS * kept):
            return np.array(measure(y_test, scores @ blend._weigh(*weigh.call_args.args)))

    whole = measured(1)
    return {name: whole - measured(np.array(MEMBERS) != name) for name in MEMBERS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=3)
    args = parser.parse_args()
    sets = {
        name: load(path) for name, path in set_paths(args.data).items() if name not in SET_ASIDE
    }
    rows = [
        (m, member, *loss)
        for name, m, trial in product(sets, (5, 20, 100), range(args.trials))
        if (parts := split(*sets[name], name, m, trial))
        for member, loss in losses(*parts, trial).items()
    ]
    table = pd.DataFrame(rows, columns=["m", "member", *METRICS])
    write_results(
        "ablation", table.groupby(["m", "member"], sort=False).mean().reset_index(), args.trials
    )


if __name__ == "__main__":
    main()
