"""The stated limits that more than one package enforces. `docs/limits.md` lists them all."""

MAX_NODES = 2_000_000
MAX_EDGES = 10_000_000
MAX_STATES = 100_000
MAX_TABLE_CELLS = 2**25
MAX_MODEL_CELLS = 2**28
MAX_NESTING = 100
MAX_FILE_BYTES = 512 * 2**20
