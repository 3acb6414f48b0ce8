"""Pictures: a network or a result comes in, and a `Picture` goes out, to save or to show.

`diagram` draws a network. It takes the boxes from `outline`, what they say from `cards`, `plots`
and `tables`, and their Graphviz form from `boxes` and `graph`. `event_trees` draws those.
`charts` and `importance` draw results with matplotlib, and `page` is the interactive diagram.

>>> import bnet
>>> picture = bnet.draw(bnet.loads("node Rain (yes, no) ~ 20%, rest"), beliefs=True)
>>> "Rain" in picture.dot, "80" in picture.dot
(True, True)
"""
