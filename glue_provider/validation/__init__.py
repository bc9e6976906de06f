"""Checking anyone's GLUE LDIF for what slapd, BDII and brokers would trip over.

Checks run at four levels: `lines` and `values` see one line, `shapes` an entry's classes and attribute names,
`relations` one entry's values, and `links` all entries. The first two are cached, since most lines and
nearly all shapes are repeats. `egi` adds its demands at each level.
"""
