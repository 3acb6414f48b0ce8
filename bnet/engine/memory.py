"""Arrays for the compiled loops. Making a small one in NumPy takes as long as several steps."""

import cython

from bnet.native.types import Floats, Int, Ints, floats_in, ints_in, zeroed

_BLOCK = cython.declare(Int, 512)


@cython.final
@cython.no_gc
@cython.cclass
class Memory:
    """Hands out zeros, which are cut from a few blocks and last as long as it does."""

    _blocks: list[bytearray]
    _block: bytearray
    _free: Int

    def __init__(self) -> None:
        self._blocks, self._free = [], -1

    @cython.cfunc
    def _take(self, count: Int) -> Int:
        if count > self._free:
            self._free = max(count, _BLOCK)
            self._block = zeroed(self._free)
            self._blocks.append(self._block)
        self._free -= count
        return self._free

    @cython.cfunc
    def ints(self, count: Int) -> Ints:
        start: Int = self._take(count)
        return ints_in(self._block, start, start + count)

    @cython.cfunc
    def floats(self, count: Int) -> Floats:
        start: Int = self._take(count)
        return floats_in(self._block, start, start + count)

    @cython.cfunc
    def longer(self, old: Ints, used: Int, count: Int) -> Ints:
        """New cells that start with a copy of these."""
        place: Int
        new: Ints = self.ints(max(used, count))
        for place in range(used):
            new[place] = old[place]
        return new
