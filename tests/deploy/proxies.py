"""Real reverse proxies that end HTTPS, set up as docs/how-to/access.md says."""

import subprocess
from contextlib import contextmanager

import requests

from lab.process import Server, free_address, wait_for
from lab.programs import find

NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen {address} ssl;
    ssl_certificate {cert}; ssl_certificate_key {cert}.key;
    client_max_body_size 16m;
    location / {{ proxy_pass http://{upstream}; proxy_set_header Host $http_host; {further} }}
  }}
}}
"""
HAPROXY = """
listen rca-agent
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
  bind {address} ssl crt {cert}
  server daemon {upstream}
"""


def certificate(folder):
    """Self-signed, for 127.0.0.1. HAProxy looks for the key under this name."""
    cert, key = folder / "cert.pem", folder / "cert.pem.key"
    command = [find("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=rca-agent"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


@contextmanager
def proxy(program, folder, upstream, further=""):
    """Gives its URL. `further` are directives for nginx."""
    address, (cert, _), config = free_address(), certificate(folder), folder / f"{program}.conf"
    template, options = {"nginx": (NGINX, ["-e", "stderr", "-c"]), "haproxy": (HAPROXY, ["-db", "-f"])}[
        program
    ]
    config.write_text(
        template.format(folder=folder, address=address, cert=cert, upstream=upstream, further=further)
    )
    server = Server([find(program), *options, str(config)], address, "", folder / f"{program}.log")
    server.launch()
    try:
        wait_for(lambda: requests.get(f"https://{address}/-/ready", verify=cert, timeout=5).ok, program)
        yield f"https://{address}"
    finally:
        server.stop()
