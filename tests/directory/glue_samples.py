"""Small pieces of LDIF for the tests of `query`. An attribute is named without its prefix; None leaves it out."""

from tests.support.command import run

BASE = "mds-vo-name=resource,o=grid"
USUAL = {"StateStatus": "Production", "AccessControlBaseRule": "VO:atlas", "StateEstimatedResponseTime": 60}


def query(server, *options, base=""):
    result = run("query", f"{server.url}/{base}", "--format", "json", *options)
    assert result.status == 0, result.stderr
    return {each["ce"]: each for each in result.json}


def lines(attributes, prefix="GlueCE"):
    listed = {name: values if isinstance(values, list) else [values] for name, values in attributes.items()}
    return "".join(
        f"{prefix}{name}: {value}\n" for name, values in listed.items() for value in values if value is not None
    )


def ce(name, url=None, **attributes):
    head = f"dn: GlueCEUniqueID={name},{BASE}\nobjectClass: GlueCE\nobjectClass: GlueKey\n"
    tail = "GlueForeignKey: GlueClusterUniqueID=c\n" + (f"GlueInformationServiceURL: {url}\n" if url else "")
    return f"{head}{lines({**USUAL, **attributes})}{tail}\n"


def view(name, of, **attributes):
    return f"dn: GlueVOViewLocalID={name},GlueCEUniqueID={of},{BASE}\nobjectClass: GlueVOView\n{lines(attributes)}\n"


def _service_dn(name):
    return f"GLUE2ServiceID={name},GLUE2GroupID=resource,o=glue"


def service(name, site="SITE"):
    attributes = {"Type": "other", "QualityLevel": "production", "AdminDomainForeignKey": site}
    return f"dn: {_service_dn(name)}\nobjectClass: GLUE2ComputingService\n{lines(attributes, 'GLUE2Service')}\n"


def endpoint(name, of, **attributes):
    usual = {
        "URL": f"https://{of}:443/arex",
        "InterfaceName": "org.nordugrid.arcrest",
        "Capability": "executionmanagement.jobcreation",
        "QualityLevel": "production",
        "ServingState": "production",
        "HealthState": "ok",
        "ServiceForeignKey": of,
    }
    head = f"dn: GLUE2EndpointID={name},{_service_dn(of)}\nobjectClass: GLUE2ComputingEndpoint\n"
    return f"{head}{lines({**usual, **attributes}, 'GLUE2Endpoint')}\n"


def share(name, of, endpoints=(), other_info=(), rule="vo:atlas", **attributes):
    dn = f"GLUE2ShareID={name},{_service_dn(of)}"
    own = {"ServingState": "production", "ComputingEndpointForeignKey": list(endpoints), **attributes}
    general = {"ShareServiceForeignKey": of, "EntityOtherInfo": list(other_info)}
    policy = {"PolicyScheme": "basic", "PolicyRule": rule, "MappingPolicyShareForeignKey": name}
    return (
        f"dn: {dn}\nobjectClass: GLUE2ComputingShare\n{lines(general, 'GLUE2')}{lines(own, 'GLUE2ComputingShare')}\n"
        f"dn: GLUE2PolicyID={name}:mapping,{dn}\nobjectClass: GLUE2MappingPolicy\n{lines(policy, 'GLUE2')}\n"
    )
