#!/bin/sh
# Serves /srv/site at https://127.0.0.1:8443 and starts tinyproxy, with a login and without. Prints the site's CA.
set -eu
mkdir -p /srv/site/simple/demo /srv/private
cd /srv/private
exec 3>&1 >log 2>&1

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site-ca -keyout ca.key -out ca.pem \
    -addext keyUsage=keyCertSign
openssl req -newkey rsa:2048 -nodes -subj /CN=site -keyout site.key -out site.csr
printf 'subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n' >extensions
openssl x509 -req -in site.csr -CA ca.pem -CAkey ca.key -CAcreateserial -extfile extensions -out site.pem

echo hello >/srv/site/hello
[ ! -d /srv/repo ] || ln -s /srv/repo /srv/site/repo
git init --quiet work
git -C work -c user.name=site -c user.email=site@example.org commit --quiet --allow-empty -m first
git clone --quiet --bare work /srv/site/code.git
git -C /srv/site/code.git update-server-info
mkdir demo-1.0.dist-info
printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n' >demo-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >demo-1.0.dist-info/WHEEL
: >demo-1.0.dist-info/RECORD
python3.11 -m zipfile -c /srv/site/simple/demo/demo-1.0-py3-none-any.whl demo-1.0.dist-info

cat >serve.py <<'END'
import functools, http.server, ssl
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="/srv/site")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8443), handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/srv/private/site.pem", "/srv/private/site.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
END
cat >tinyproxy.conf <<'END'
Port 3128
Listen 127.0.0.1
MaxClients 20
BasicAuth svc-hpc planted.s3cret
LogFile "/srv/private/proxy.log"
LogLevel Connect
END
sed '/BasicAuth/d; s/3128/3129/; s/proxy.log/open-&/' tinyproxy.conf >open.conf
systemd-run tinyproxy -d -c /srv/private/open.conf
systemd-run /usr/bin/python3.11 /srv/private/serve.py
systemd-run tinyproxy -d -c /srv/private/tinyproxy.conf
cat ca.pem >&3
