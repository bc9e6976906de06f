#!/bin/sh
# BDII before 6.0.2 passes -h and -p, which OpenLDAP 2.5 no longer has. Copied to /usr/local/bin as ldapadd,
# ldapmodify, ldapdelete and ldapsearch, this turns the two into -H.
host='' port='' previous=''
for argument; do
    shift
    case $previous,$argument in
    -h,*) host=$argument ;;
    -p,*) port=:$argument ;;
    *,-h | *,-p) ;;
    *) set -- "$@" "$argument" ;;
    esac
    previous=$argument
done
exec "/usr/bin/${0##*/}" ${host:+-H "ldap://$host$port"} "$@"
