"""Tables of cases: a network and a table come in, and posteriors or a fitted network go out.

`opening` picks one of the `sources`. `reading` turns its cells into states by `decoding`, and finds
`totals`; `sequences` joins the rows of one case.
`score` and `validate` then get `answers` for the rows, and judge them by `metrics`. `fit` reduces
the rows to sufficient `statistics`, for `learning` tables or `parameters`. `sample` draws new rows,
and `drafting` finds a model for a table that has none.

>>> import bnet
>>> network = bnet.loads("node Coin (H, T) ~ ?")
>>> fitted = bnet.fit(network, {"Coin": ["H", "H", "H", "T"]}, prior=0).network
>>> bnet.query(fitted)["Coin"]["H"]
0.75
"""
