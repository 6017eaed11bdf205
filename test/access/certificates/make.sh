#!/bin/sh
# Makes the throw-away certificates in this folder. They protect nothing, and last for a thousand years.
set -e
make() {
  name=$1 subject=$2
  shift 2
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365000 \
    -subj "$subject" -keyout "$name.key" -out "$name.crt" "$@"
}
leaf="-addext basicConstraints=CA:FALSE"
make ca "/CN=Test authority"
make middle "/CN=Test intermediate" -CA ca.crt -CAkey ca.key
make server /CN=localhost -CA ca.crt -CAkey ca.key $leaf -addext subjectAltName=IP:127.0.0.1
make client "/O=Shop, Inc/CN=ann" -CA middle.crt -CAkey middle.key $leaf \
  -addext subjectAltName=DNS:a.example,email:ann@example.org,DNS:b.example
make stranger "/O=Shop, Inc/CN=ann"
make names "/DC=org/C=SE/ST=Skåne/L= #a~b /street=Main 1/postalCode=123/O=A\\+B;<C>/OU=x+OU=y/title=Dr/GN=Ann/SN=Ek\
/initials=AE/generationQualifier=II/pseudonym=ae/serialNumber=42/UID=ann/CN=Åsa/CN=two/emailAddress=ann@example.org" \
  -utf8 -addext "subjectAltName=critical,URI:spiffe://shop/a,IP:10.0.0.1,IP:fd00::1,otherName:msUPN;UTF8:ann@shop"
make renewed /CN=renewed -addext subjectAltName=IP:127.0.0.1
# Only `openssl ca` can choose the dates, which a reload checks.
redate() {
  printf '[ca]\ndefault_ca=c\n[c]\ndatabase=dates/index\nnew_certs_dir=dates\nserial=dates/serial\npolicy=p\ncopy_extensions=copy\n[p]\nCN=supplied\n' >dates.cnf
  mkdir dates && : >dates/index
  openssl req -new -key renewed.key -subj /CN=renewed -addext subjectAltName=IP:127.0.0.1 -out dates/request
  openssl ca -batch -config dates.cnf -selfsign -keyfile renewed.key -in dates/request -md sha256 -rand_serial -notext \
    -startdate 20200101000000Z -enddate "$2" -out "$1.crt"
  rm -r dates dates.cnf
}
redate renewed 30200101000000Z
redate expired 20210101000000Z
cat middle.crt >>client.crt
openssl pkey -in server.key -aes256 -passout pass:sesame -out server-locked.key
rm names.key ca.key middle.key middle.crt
