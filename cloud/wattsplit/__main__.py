import sys

from wattsplit.commands.cli import main

sys.exit(main())
