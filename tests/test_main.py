"""`python -m boostjit` reproduces the published comparisons."""

import numpy as np

from boostjit.__main__ import main


def test_every_form_reaches_the_published_figures(capsys):
    main()
    rows = np.array(
        [line.split()[-3:] for line in capsys.readouterr().out.splitlines()[2:7]], float
    )
    np.testing.assert_allclose(rows[:, 0], 31.948, rtol=0.01)
    np.testing.assert_allclose(rows[:, 1], rows[0, 1], rtol=0.001)
    assert (rows[:, 2] >= round(0.972 - 2 / 143, 3)).all()
