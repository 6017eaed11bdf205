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
cat middle.crt >>client.crt
openssl pkey -in server.key -aes256 -passout pass:sesame -out server-locked.key
rm names.key ca.key middle.key middle.crt
