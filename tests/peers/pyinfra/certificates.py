"""pyinfra has no operation for certificates, so this only makes those that are missing. It renews and checks none."""

from io import StringIO
from pathlib import Path

from pyinfra import host
from pyinfra.facts.files import FindFiles
from pyinfra.operations import files, server

KUBECONFIG: str = Path("../kubeconfig.txt").read_text()
ISSUE: str = """cd /srv/pki && openssl req -x509 -CA ca.crt -CAkey ca.key -days 365 -subj /CN={0} \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {0}.key -out {0}.crt \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth"""

present: list[str] = host.get_fact(FindFiles, "/srv/pki")
for name in (f"user{n}" for n in range(host.data.size)):
    if f"/srv/pki/{name}.crt" not in present:
        server.shell(ISSUE.format(name))
    files.put(StringIO(KUBECONFIG.replace("NAME", name)), f"/srv/pki/{name}.conf", mode="600", create_remote_dir=False)
