"""LDAP servers: reading them, bringing them in line with entries, and running one of our own."""
