"""`python -m boostjit` reproduces the published comparisons."""

import numpy as np
from sklearn.model_selection import train_test_split

import boostjit as bj
from boostjit.__main__ import main


def test_every_form_reaches_the_published_figures(capsys):
    main()
    rows = np.array(
        [line.split()[-3:] for line in capsys.readouterr().out.splitlines()[2:7]], float
    )
    np.testing.assert_allclose(rows[:, 0], 31.948, rtol=0.01)
    np.testing.assert_allclose(rows[:, 1], rows[0, 1], rtol=0.001)
    assert (rows[:, 2] >= round(0.972 - 2 / 143, 3)).all()


def test_split_is_scikit_learns():
    X, y = bj.datasets.load_tips()
    pairs = zip(bj.datasets.split(X, y, 3), train_test_split(X, y, random_state=3), strict=True)
    assert all(ours.equals(theirs) for ours, theirs in pairs)
