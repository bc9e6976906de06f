# `make rpm` lays out the files, and defines package_version, package_release and site_packages.
# The systemd and Python macros are not used, because only EL has them and the package is also built on Debian.
%global __os_install_post %{nil}
%global state_dir /var/lib/glue-provider
%global unit glue-provider-gris.service

Name:           glue-provider
Version:        %{package_version}
Release:        %{package_release}.el9
Summary:        Publish a batch system as GLUE 1.3 and 2.0
License:        No licence has been chosen
BuildArch:      noarch
AutoReqProv:    no

Requires:       python(abi) = 3.9
Requires:       /usr/bin/python3
Requires:       python3-clustershell >= 1.9
Requires:       python3-jinja2 >= 2.11.3
Requires:       python3-jsonschema >= 3.2.0
Requires:       python3-ldap3 >= 2.8.1
Requires:       python3-pyyaml >= 5.4.1
Requires:       python3-rich >= 13.1.0
Requires:       tzdata
Requires(post): /usr/bin/python3, coreutils, systemd
Requires(preun): /usr/bin/python3, findutils, systemd
Suggests:       bdii
Suggests:       openldap-servers

%description
glue-provider reads a Slurm, HTCondor, PBS or LSF cluster, and publishes it to
the grid's information system. BDII can run it, or it can run its own LDAP
server. Nothing is published until you run "glue-provider install".

No licence has been chosen for this software yet.

%install
cp -a "%{_sourcedir}/." "%{buildroot}"
mkdir -p "%{buildroot}%{state_dir}"

%post
systemd-sysusers glue-provider.conf
[ -e %{state_dir} ] || mkdir -m 700 %{state_dir}
# BDII's account cannot write the bytecode, and would compile the program again at every run.
/usr/bin/python3 -m compileall -q -f %{site_packages}/glue_provider

%preun
# $1 is 0 at a removal, and 1 at an upgrade.
if [ "$1" = 0 ]; then
    /usr/bin/glue-provider install --remove || echo "Delete the wrappers of glue-provider from BDII's directories." >&2
    systemctl --no-reload disable --now %{unit} >/dev/null 2>&1 || :
    find %{site_packages}/glue_provider -name __pycache__ -prune -exec rm -r {} +
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" = 0 ] || systemctl try-restart %{unit} || :
fi

%files
%defattr(-,root,root,-)
%dir /etc/glue-provider
%config(noreplace) /etc/glue-provider/config.yaml.example
/usr/bin/glue-provider
%{site_packages}/glue_provider*
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/bash-completion/completions/*
/usr/share/glue-provider
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/glue-provider
%doc /usr/share/man/man1/*
# `glue-provider install` gives it to BDII's account. If it were no ghost, an upgrade would give it back to root.
%ghost %dir %attr(0700,root,root) %verify(not user group mode) %{state_dir}
