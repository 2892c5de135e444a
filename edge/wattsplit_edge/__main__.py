import sys

from wattsplit_edge.cli import main

sys.exit(main())
