import sys

from glue_provider.cli import main

sys.exit(main())
