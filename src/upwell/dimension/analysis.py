"""All twelve estimators on one table, sharing its eigendecomposition, simulations and fits."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile
from numbers import Integral

import numpy as np

from upwell.dimension import comparison_data as cd
from upwell.dimension import criteria, factors, scree
from upwell.dimension.correlation import Correlations
from upwell.dimension.criteria import Found, degrees_of_freedom
from upwell.dimension.matrix import as_numbers
from upwell.dimension.outcome import Estimate, UndefinedDimensionError
from upwell.dimension.reference import RandomReference
from upwell.runtime.threads import serial_blas
from upwell.runtime.types import Floats, Seed, TableLike

# Each method's acronym in Table 1 of Bellinger, Drummond and Japkowicz (2018), and its name.
METHODS = {
    "pl": ("PL", "profile likelihood"),
    "fact": ("Fact", "factors above chance"),
    "comp": ("Comp", "components above chance"),
    "map": ("MAP", "minimum average partial"),
    "vss": ("VSS", "very simple structure"),
    "bic": ("BIC", "Bayesian information criterion"),
    "abic": ("ABIC", "sample-size-adjusted BIC"),
    "pa": ("PA", "parallel analysis"),
    "cd": ("CD", "comparison data"),
    "kaiser": ("Kaiser", "eigenvalues above their mean"),
    "oc": ("OC", "optimal coordinates"),
    "af": ("AF", "acceleration factor"),
}


def check_method(method: str) -> str:
    """The method's name in lower case, or an error that lists the choices."""
    name = str(method).lower()
    if name not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose one of {', '.join(METHODS)}")
    return name


class DimensionAnalysis:
    """Several estimates of one table's dimension. Shared work is done once, when first needed.

    Parameters
    ----------
    X, max_factors, random_state
        As for `intrinsic_dimension`.

    Attributes
    ----------
    correlations : Correlations
        The `rows` and varying `columns` that were used, and the `eigenvalues`.
    reference : RandomReference
        The eigenvalues that chance gives at this shape.

    Raises
    ------
    UndefinedDimensionError
        If there are fewer than 3 rows, or fewer than 2 columns that vary.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell.dimension.analysis import DimensionAnalysis
    >>> analysis = DimensionAnalysis(load_wine().data)
    >>> [analysis.estimate(method).count for method in ("comp", "kaiser", "map")]
    [3, 3, 3]
    """

    def __init__(
        self, X: TableLike, *, max_factors: int | None = None, random_state: Seed = 0
    ) -> None:
        if max_factors is not None and not (isinstance(max_factors, Integral) and max_factors > 0):
            raise ValueError(f"max_factors must be a positive integer or None, not {max_factors!r}")
        self.max_factors = max_factors
        self._seed = int(np.random.default_rng(random_state).integers(2**63))
        self.correlations = Correlations(as_numbers(X))
        self.reference = RandomReference(
            self.correlations.rows, self.correlations.columns, self._seed
        )
        self._fits: dict[int, Floats] = {}
        self._estimates: dict[str, Estimate] = {}

    def estimate(self, method: str) -> Estimate:
        """Run one estimator, or recall its answer.

        Parameters
        ----------
        method : str
            As for `intrinsic_dimension`.

        Returns
        -------
        Estimate
            The count, with a status that says if it is capped or undefined.
        """
        method = check_method(method)
        if method not in self._estimates:
            rule = self._rules()[method]
            try:
                # The rules alternate small NumPy and SciPy calls, whose thread pools would fight.
                with serial_blas():
                    self._estimates[method] = self._describe(method, rule())
            except UndefinedDimensionError as error:
                self._estimates[method] = Estimate(method, None, "undefined", str(error))
        return self._estimates[method]

    def _rules(self) -> dict[str, Callable[[], int | Found]]:
        table, chance, cap = self.correlations, self.reference, self.max_factors
        eigenvalues = table.eigenvalues
        return {
            "pl": lambda: scree.profile_likelihood(eigenvalues),
            "fact": lambda: scree.above_reference(self.factor_eigenvalues, chance.factor_quantile),
            "comp": lambda: scree.above_reference(eigenvalues, chance.component_quantile),
            "map": lambda: criteria.minimum_average_partial(table, cap),
            "vss": self._very_simple_structure,
            "bic": lambda: self._information_criterion(np.log(table.rows)),
            "abic": lambda: self._information_criterion(np.log((table.rows + 2) / 24)),
            "pa": lambda: scree.above_reference(eigenvalues, chance.component_mean),
            "cd": lambda: cd.comparison_data(table, cap, np.random.default_rng(self._seed + 1)),
            "kaiser": lambda: scree.kaiser(eigenvalues),
            "oc": lambda: scree.optimal_coordinates(eigenvalues, chance.component_mean),
            "af": lambda: scree.acceleration_factor(eigenvalues, chance.component_mean),
        }

    def _describe(self, method: str, answer: int | Found) -> Estimate:
        count, at_end = answer if isinstance(answer, Found) else (answer, False)
        cap = self.max_factors
        if cap is not None and (count > cap or (at_end and count == cap)):
            return Estimate(method, int(cap), "capped", f"hit the cap max_factors={cap}")
        if at_end:
            return Estimate(method, count, "capped", "the most that this table lets it test")
        return Estimate(method, count)

    @cached_property
    def _problem(self) -> factors.FactorProblem:
        if self.correlations.columns < 3:
            raise UndefinedDimensionError("a factor model takes at least 3 columns that vary")
        return factors.FactorProblem(self.correlations.loadings)

    @cached_property
    def factor_eigenvalues(self) -> Floats:
        """The eigenvalues that Fact compares with chance."""
        return factors.factor_eigenvalues(self._problem, self.correlations.rank)

    def factor_loadings(self, count: int) -> Floats:
        """Fit a minimum-residual factor model.

        Parameters
        ----------
        count : int
            The number of factors.

        Returns
        -------
        ndarray of shape (columns that vary, count)
            The unrotated loadings.
        """
        if count not in self._fits:
            self._fits[count] = factors.minres(self._problem, count)
        return self._fits[count]

    def _identified(self, least_freedom: int) -> Iterator[int]:
        """The numbers of factors whose loadings the correlations determine."""
        table = self.correlations
        return takewhile(
            lambda k: degrees_of_freedom(table.columns, k) >= least_freedom,
            range(1, max(table.rank, 2)),
        )

    def _very_simple_structure(self) -> Found:
        problem, fits = self._problem, map(self.factor_loadings, self._identified(least_freedom=0))
        losses = (-criteria.simple_structure(problem, loadings) for loadings in fits)
        return criteria.search(losses, self.max_factors)

    def _information_criterion(self, penalty: float) -> Found:
        table = self.correlations
        if table.is_wide:
            raise UndefinedDimensionError("it needs more rows than columns")
        if table.rank < table.columns:
            raise UndefinedDimensionError("some columns are exact combinations of others")
        if degrees_of_freedom(table.columns, 1) < 1:
            raise UndefinedDimensionError("it takes at least 4 columns that vary")

        def loss(k: int) -> float:
            misfit = criteria.chi_square(table, self.factor_loadings(k))
            return misfit - degrees_of_freedom(table.columns, k) * penalty

        return criteria.search(
            map(loss, self._identified(least_freedom=1)),
            self.max_factors,
            floor=lambda k: -degrees_of_freedom(table.columns, k) * max(penalty, 0),
        )


def is_quick(method: str, table: Correlations) -> bool:
    """Whether `method` takes a few seconds at most. No clock is read, so results repeat."""
    columns, rank = table.columns, table.rank
    match method:
        case "cd":
            # Kaiser's count foretells how many populations it builds and samples.
            per_factor = columns * (1 + min(table.rows, cd.POPULATION) / 2_000)
            small = columns <= 64 and scree.kaiser(table.eigenvalues) * per_factor <= 900
            return small or columns > cd.MAX_COLUMNS
        case "bic" | "abic":
            return columns <= 100 or rank < columns
        case "vss":
            return columns <= 100
        case "fact":
            low_rank = factors.is_low_rank(columns, rank)
            return columns * rank**2 <= 3e8 if low_rank else columns <= 1200
        case "map":
            return not table.is_wide or columns * rank**3 <= 1e11
    return True
