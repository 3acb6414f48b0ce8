"""A table of cases comes in, and a first model goes out, as text for a person to edit.

`survey` reads the table once to find each column's `states`, and then it is read as for `fit`.
`structure` finds the arrows under what is `known`, `text` writes them, and `draft` fits the tables.

>>> import bnet
>>> cases = {"Rain": ["yes"] * 20 + ["no"] * 20, "Grass": ["wet"] * 22 + ["dry"] * 18}
>>> bnet.draft(cases, tiers=["Rain"]).network.nodes["Grass"].parents
('Rain',)
"""
