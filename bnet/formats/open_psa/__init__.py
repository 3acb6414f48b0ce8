"""Reads fault trees in the Open-PSA Model Exchange Format."""

from bnet.formats.open_psa.reader import read

__all__ = ["read"]
