import ldap.schema
import pytest

from glue_provider.glue.catalogue import GLUE, TYPES, catalogue


@pytest.fixture(scope="module")
def debian(_running_slapd):
    """Debian's glue-schema, as slapd understood it."""
    return ldap.schema.SubSchema(_running_slapd.admin.read_subschemasubentry_s("cn=Subschema"))


def glue_part(schema, kind):
    definitions = (schema.get_obj(kind, oid) for oid in schema.listall(kind))
    return {each.oid: each for each in definitions if each.names and each.names[0].lower().startswith(("glue", "mds"))}


def test_attributes_are_debians(debian):
    theirs = glue_part(debian, ldap.schema.AttributeType)
    ours = {each.oid: each for each in catalogue().attributes.values() if each.part == GLUE}
    assert ours.keys() == theirs.keys()
    for oid, own in ours.items():
        other = theirs[oid]
        assert ((own.name, *own.aliases), own.many) == (other.names, not other.single_value)
        assert TYPES[own.type][:2] == (other.syntax, other.equality), own.name


def test_classes_are_debians(debian):
    def spelled(names):
        return {catalogue().attribute(name).name for name in names}

    theirs = glue_part(debian, ldap.schema.ObjectClass)
    ours = {each.oid: each for each in catalogue().classes.values() if each.part == GLUE}
    assert ours.keys() == theirs.keys()
    for oid, own in ours.items():
        other = theirs[oid]
        assert (own.name, own.kind) == (other.names[0], ("structural", "abstract", "auxiliary")[other.kind])
        assert own.parent.lower() == (*other.sup, "top")[0].lower()
        assert (set(own.must), set(own.may)) == (spelled(other.must), spelled(other.may)), own.name
