"""Tell a table's channels or steps from the columns beside them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from upwell.runtime.types import Mask

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_FEWEST_NUMBERED = 8


def numbered_columns(names: Sequence[Hashable]) -> Mask:
    """Channels and steps are numbered, as ch0 or t0 and on, and a flag or a temperature is not.

    Where no columns are numbered, the names rule out none.
    """
    patterns = [_NUMBER.sub("#", name) if isinstance(name, str) else "#" for name in names]
    uses = Counter(patterns)
    numbered = np.array([uses[pattern] >= _FEWEST_NUMBERED for pattern in patterns])
    return numbered if numbered.any() else ~numbered
