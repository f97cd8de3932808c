"""Error rates from score files: `files` reads them, `report` measures, and `show` prints and plots."""
