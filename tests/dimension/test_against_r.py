"""Agreement with R 4.2.2: psych 2.2.9, nFactors 2.4.1.1, igraph 1.3.5 and RGenData 1.0.1."""

import json
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine

from upwell import intrinsic_dimension
from upwell.dimension import criteria, scree
from upwell.dimension.analysis import DimensionAnalysis
from upwell.dimension.factors import FactorProblem

SIMULATED = {"comp": "Comp", "fact": "Fact", "pa": "PA", "oc": "OC", "af": "AF"}
SEARCHED = {"map": "MAP", "vss": "VSS", "bic": "BIC", "abic": "ABIC"}
MATRICES = [
    "sonar",
    "ionosphere",
    "vehicle",
    "glass",
    "wine",
    "digits",
    "breast_w",
    "letter",
    "sim3",
    "sonar_first25",
]
# With 9 columns, 8 factors are not identified, so R's VSS depends on where its optimiser stops.
UNIDENTIFIED = {"glass.csv.gz", "breast_w.csv.gz"}

R_WINE = {"pl": 2, "fact": 3, "comp": 3, "map": 3, "vss": 2, "bic": 4, "abic": 6, "pa": 3}
R_WINE |= {"kaiser": 3, "oc": 3, "af": 1}
# The first 1,000 rows, with R searching up to 20 factors.
R_DIGITS = {"pl": 5, "fact": 14, "comp": 14, "map": 14, "vss": 6, "bic": 20, "abic": 20, "pa": 14}
R_DIGITS |= {"kaiser": 17, "oc": 14, "af": 1}


@pytest.mark.parametrize(("method", "expected"), R_WINE.items())
def test_wine(method, expected):
    assert intrinsic_dimension(load_wine().data, method) == expected


def test_comparison_data_on_wine_is_in_the_range_of_rs_seeds():
    assert 5 <= intrinsic_dimension(load_wine().data, "cd") <= 7


def test_digits_with_the_constant_columns_that_stop_r():
    analysis = DimensionAnalysis(load_digits().data[:1000], max_factors=20)
    assert {method: analysis.estimate(method).count for method in R_DIGITS} == R_DIGITS
    assert {m for m in R_DIGITS if analysis.estimate(m).status == "capped"} == {"bic", "abic"}


@pytest.fixture(params=MATRICES)
def case(request, shared):
    folder = shared / "reference" / "dimension"
    recorded = json.loads((folder / "expected.json").read_text())
    r = (recorded["datasets"] | recorded["wide_cases"])[request.param]
    return np.loadtxt(folder / r["file"], delimiter=",", skiprows=1)[: r["rows"]], r


def test_counts(case):
    X, r = case
    expected = r["estimates"]
    free, capped = DimensionAnalysis(X), DimensionAnalysis(X, max_factors=8)
    assert free.estimate("pl").count == expected["PL"]
    assert free.estimate("kaiser").count == expected["lambda_gt_mean"]
    for method, name in SIMULATED.items():
        assert expected[name]["min"] - 1 <= free.estimate(method).count <= expected[name]["max"] + 1
    for method, name in SEARCHED.items():
        if method != "vss" or r["file"] not in UNIDENTIFIED:
            assert capped.estimate(method).count == expected[name], method
    assert free.estimate("map").count == list(r["vss"].values())[-1]["MAP"]


def test_comparison_data(case):
    X, r = case
    expected = r["estimates"]["CD"]
    if expected is None:
        # R recorded nothing for the wide case and fails on digits; a count must still come back.
        assert DimensionAnalysis(X, max_factors=2).estimate("cd").count == 2
        return
    estimate = DimensionAnalysis(X, max_factors=expected["max_factors"]).estimate("cd")
    slack = 0 if r["true_factors"] else 2
    assert expected["min"] - slack <= estimate.count <= expected["max"] + slack
    if expected["hit_cap"]:
        assert estimate.status == "capped"


def test_curves(case):
    X, r = case
    analysis = DimensionAnalysis(X)
    table, searched = analysis.correlations, r["vss"]["n8"]["curves"]
    assert_allclose(table.eigenvalues, r["curves"]["eigenvalues"], rtol=0, atol=1e-8)
    assert_allclose(
        analysis.factor_eigenvalues, r["curves"]["factor_eigenvalues"][: table.rank], atol=1e-3
    )
    partials = list(islice(criteria.average_partials(table), 8))
    assert_allclose(partials, searched["map"], rtol=0, atol=1e-8)
    fits = [analysis.factor_loadings(k) for k in range(1, 9)]
    vss = [criteria.simple_structure(FactorProblem(table.loadings), fit) for fit in fits]
    assert_allclose(vss, searched["vss1"], atol=0.06 if r["file"] in UNIDENTIFIED else 0.005)
    for k, (fit, bic) in enumerate(zip(fits, searched["bic"] or [], strict=False), start=1):
        if bic is not None:
            penalty = criteria.degrees_of_freedom(table.columns, k) * np.log(table.rows)
            at_bound = (r["file"], k) == ("vehicle.csv.gz", 8)
            assert abs(criteria.chi_square(table, fit) - penalty - bic) < (11 if at_bound else 1)


def test_rules_given_rs_own_reference(case):
    _, r = case
    eigenvalues = np.array(r["curves"]["eigenvalues"])
    reference = np.array(r["curves"]["pa_reference_seed1"])
    first = {name: r["estimates"][name]["by_seed"][0] for name in ("PA", "OC", "AF")}
    assert scree.above_reference(eigenvalues, reference) == first["PA"]
    assert scree.optimal_coordinates(eigenvalues, reference) == first["OC"]
    assert scree.acceleration_factor(eigenvalues, reference) == first["AF"]
    ones = np.ones_like(eigenvalues)
    assert scree.optimal_coordinates(eigenvalues, ones) == r["variants"]["OC_no_reference"]
    assert scree.acceleration_factor(eigenvalues, ones) == r["variants"]["AF_no_reference"]
