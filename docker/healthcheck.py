"""Exits with 0 if the server in this container is ready, whether or not it uses TLS."""

import os
import ssl
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

given = os.environ.get("HENKA_PORT", "")
port = int(given) if given.isdecimal() else 8000
# The certificate is for the server's public name, and nothing secret is sent.
unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE

for connection in (
    HTTPConnection("127.0.0.1", port, timeout=4),
    HTTPSConnection("127.0.0.1", port, timeout=4, context=unverified),
):
    with suppress(OSError, HTTPException), closing(connection):
        connection.request("GET", "/readyz")
        sys.exit(connection.getresponse().status != 200)
sys.exit(1)
