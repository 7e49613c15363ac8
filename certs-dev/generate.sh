#!/usr/bin/env bash
# Makes a throw-away CA and a serving certificate for --tls-cert, --tls-key and --tls-ca.
set -euo pipefail

usage() {
  echo "usage: $0 [-o FOLDER] [DNS-NAME-OR-IP ...]" >&2
  exit 2
}

out="$(dirname "$0")/out"
while getopts o: option; do
  case $option in
    o) out=$OPTARG ;;
    *) usage ;;
  esac
done
shift $((OPTIND - 1))

names=DNS:localhost,IP:127.0.0.1,DNS:prune-guard.prune-guard.svc
for name in "$@"; do
  if [[ $name =~ ^[0-9.]+$ || $name =~ ^[0-9a-fA-F]*:[0-9a-fA-F:]+$ ]]; then
    names+=",IP:$name"
  elif [[ $name =~ ^[A-Za-z0-9*][A-Za-z0-9.-]*$ ]]; then
    names+=",DNS:$name"
  else
    echo "not a DNS name or an IP address: $name" >&2
    usage
  fi
done

umask 077
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/openssl.cnf" <<CONFIG
[req]
distinguished_name = subject
[subject]
[ca]
basicConstraints = critical,CA:TRUE
keyUsage = critical,keyCertSign
subjectKeyIdentifier = hash
[leaf]
basicConstraints = critical,CA:FALSE
keyUsage = critical,digitalSignature
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = $names
CONFIG

(
  cd "$work"
  for key in ca.key tls.key; do
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -out "$key"
  done
  openssl req -config openssl.cnf -x509 -extensions ca -key ca.key -subj "/CN=prune-guard development CA" \
    -days 30 -out ca.crt
  openssl req -config openssl.cnf -new -key tls.key -subj /CN=prune-guard -out tls.csr
  openssl x509 -req -in tls.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile openssl.cnf -extensions leaf \
    -sha256 -days 30 -out tls.crt
)

# The CA's key is not kept, so nothing else can ever be signed with it.
mkdir -p "$out"
mv "$work/ca.crt" "$work/tls.crt" "$work/tls.key" "$out"
printf -- '--tls-cert %q --tls-key %q --tls-ca %q\n' "$out/tls.crt" "$out/tls.key" "$out/ca.crt"
