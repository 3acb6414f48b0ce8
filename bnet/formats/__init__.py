"""Files in, networks out, and back: bnet's own format and those of other tools.

The `catalogue` knows each format by its extension and its content, and loads only that format's
module. A reader hands what it finds to `importing`, or to `generation` if it has formulas or time
slices. Each tool's dialect of `equations` has a module, which loads only for a file that has some.
A writer starts from `exporting`, which fits names to the format and notes what is lost. `blocks`
and `markup` read braces and XML, and `r_objects` R's files.

>>> from bnet.formats import catalogue
>>> network = catalogue.read("BAYES 1 2 1 1 0 2 0.2 0.8", "uai", None, {})
>>> catalogue.write(network, "bn", None)
'node "0" (0, 1) ~ 0.2, 0.8\\n'
"""
