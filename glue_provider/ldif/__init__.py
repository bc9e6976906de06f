"""LDAP's text forms: LDIF, DNs and URLs. Knows nothing of GLUE."""
