"""`python -m stoke_rl`, which is the `stoke` command."""

import sys

from ._command_line import main

sys.exit(main())
