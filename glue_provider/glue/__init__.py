"""The site view as GLUE entries: IDs, DNs, attribute names and units. Knows no scheduler."""
