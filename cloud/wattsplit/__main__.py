import sys

from wattsplit.cli import main

sys.exit(main())
