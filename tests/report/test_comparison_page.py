from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

from upwell import compare
from upwell.evaluation.compare.figures import cloud, precision_curve

MARKUP = '<marquee title="x">$\\frac{$ 稀 & {{ 7 }}</marquee>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def result():
    y = np.where(np.arange(100) < 12, MARKUP, "common")
    X = np.random.default_rng(0).normal(size=(100, 3)) + 2 * (y == MARKUP)[:, None]
    frame = pd.DataFrame(X, columns=["a", "b", MARKUP])
    frame[f"{MARKUP} id"] = np.arange(100)
    return compare(frame, y, samplers=[], classifiers={MARKUP: GaussianNB()}, cv=StratifiedKFold(2))


def test_the_page_stands_alone_leads_with_the_verdict_and_keeps_text_as_text(result, tmp_path):
    result.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"marquee", "script", "link"} & set(page.tags)
    assert page.links and all(link.startswith(("data:", "#")) for link in page.links)
    sections = [
        result.verdict.split("\n\n")[1],
        result.code,
        "All scores",
        f"recall of class {MARKUP}",
    ]
    sections += ["Calibration of class", "Real and synthetic rows", "Friedman", "Scree"]
    places = [page.text.index(section) for section in sections]
    assert places == sorted(places)


def test_the_curve_encloses_the_average_precision(result):
    _, precision = precision_curve(result._outcome, 0, result._outcome.design.minority[0])
    expected = result.summary.query("metric == 'average_precision'")["mean"].iloc[0]
    assert precision.mean() == pytest.approx(expected, abs=0.01)


def test_only_new_rows_are_drawn_as_synthetic(result):
    majority, minority, new = cloud(result._outcome, "SMOTE")
    assert (len(minority), len(majority), len(new)) == (6, 44, 38)


def test_a_notebook_gets_a_fragment_even_for_one_sparse_column_and_no_probabilities():
    y = np.arange(60) % 10 // 4
    X = sparse.csr_array(np.random.default_rng(0).random((60, 1)) + y[:, None])
    result = compare(X, y, samplers=[], classifiers=RidgeClassifier(), cv=StratifiedKFold(2))
    page = Page(result._repr_html_())
    assert "body" not in page.tags and "Calibration of" not in page.text
    assert page.text.count("Precision and recall of class") == 2
