"""`python -m bnet`, for when the `bnet` command is not on PATH."""

from bnet.cli import main

raise SystemExit(main())
