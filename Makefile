PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
VERSION = $(shell $(BIN)/python -c 'import glue_provider; print(glue_provider.__version__)')
RELEASE ?= 1

OLDEST_PYTHON = 3.9
NEWEST_PYTHON = 3.15
# The tests run three of its modules, which need none of its dependencies.
DIRAC = DIRAC==9.1.22

PARALLEL = --numprocesses=auto --maxprocesses=4
IN_PROCESS = $(PARALLEL) --in-process --quiet -rfE
SAMPLE = --first-cases --hypothesis-profile=few

DEB_TOOLS = build-essential debhelper dh-python python3
RPM_TOOLS = rpm
TEST_TOOLS = git openssl slapd ldap-utils bdii glue-schema libnss-wrapper \
	munge slurmctld slurm-client slurmdbd mariadb-server chromium prometheus \
	nordugrid-arc-arex nordugrid-arc-client nordugrid-arc-plugins-arcrest voms-clients \
	mmdebstrap man-db systemd zsh $(DEB_TOOLS) $(RPM_TOOLS)

.PHONY: demo test test-fast test-oldest test-newest test-arc7 lint bench examples deb rpm test-tools

# Everything but the LDIF goes to stderr, so that `make -s demo > demo.ldif` works.
demo: $(VENV)/.installed
	$(BIN)/glue-provider ldif --replay demo
	@printf '%s\n' >&2 '' \
		'That was the LDIF for a recorded Slurm cluster, in GLUE 1.3 and 2.0. BDII would publish it.' \
		'Try these next:' \
		'  $(BIN)/glue-provider report --replay demo     the same cluster, as tables' \
		'  $(BIN)/glue-provider explain --replay demo    the reasons for the published values' \
		'To publish your own site, see docs/install.md.'

test: test-tools lint
	$(BIN)/pytest $(PARALLEL) --dist=loadfile

test-fast: $(VENV)/.dev-installed
	$(BIN)/pytest $(IN_PROCESS) $(SAMPLE)

test-oldest:
	.ci/other-python $(OLDEST_PYTHON) --constraint packaging/el9-versions.txt
	build/python$(OLDEST_PYTHON)/venv/bin/pytest $(IN_PROCESS) $(SAMPLE)

test-newest:
	.ci/other-python $(NEWEST_PYTHON)
	build/python$(NEWEST_PYTHON)/venv/bin/pytest $(IN_PROCESS) $(SAMPLE)

test-arc7: test-tools $(VENV)/.dev-installed
	$(BIN)/python -m tests.gateways.with_arc7

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict glue_provider

bench: test-tools $(VENV)/.dev-installed
	$(BIN)/python -m benchmarks $(ONLY)

# The generated files that tests hold against the code.
examples: $(VENV)/.dev-installed
	$(BIN)/python -m tests.support.generated

deb: $(VENV)/.packaging-installed
	.ci/packages $(DEB_TOOLS)
	packaging/build-deb $(BIN)/python $(VERSION) $(RELEASE)

rpm: $(VENV)/.packaging-installed
	if command -v dnf >/dev/null; then command -v rpmbuild || sudo dnf install -y rpm-build; else .ci/packages $(RPM_TOOLS); fi
	packaging/build-rpm $(BIN)/python $(VERSION) $(RELEASE)

test-tools:
	.ci/packages $(TEST_TOOLS)

$(VENV)/.installed: setup.cfg
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/packages python3-venv >&2
	$(PYTHON) -m venv $(VENV) >&2
	$(BIN)/pip install --quiet --upgrade 'pip>=21.3' >&2
	$(BIN)/pip install --quiet --editable . >&2
	touch $@

$(VENV)/.packaging-installed: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[packaging]'
	touch $@

# pip compiles python-ldap, which the tests use as an independent reader of LDIF.
$(VENV)/.dev-installed: $(VENV)/.installed
	.ci/packages gcc python3-dev libldap-dev libsasl2-dev
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps --no-compile --ignore-requires-python --upgrade --target $(VENV)/dirac $(DIRAC)
	touch $@
