import sys

from fxstack.cli import main

sys.exit(main())
