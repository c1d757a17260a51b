#!/bin/sh
# Generates the compose stack's missing secrets, each readable only by the service that needs it.
set -eu
umask 377

gateway=65532
grafana=472

# generate NAME OWNER
generate() {
  [ -s "/secrets/$1" ] || od -An -N32 -tx1 -w32 /dev/urandom | tr -d ' ' >"/secrets/$1"
  chown "$2" "/secrets/$1"
}

generate jwt-secret $gateway
generate api-key $gateway
generate admin-key $gateway
generate grafana-password $grafana
