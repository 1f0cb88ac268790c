"""judge.py VERB WORKLOAD SIZE [LEFTOVERS]: prepares and judges a benchmark's host, without any of the tools that are measured.

bare   takes away all that the workload declares, and LEFTOVERS, the paths that a tool keeps on the host
drift  spoils one file, keeping its size and its modification time
check  fails unless the host is as declared; prints a digest that any write to a declared path changes
"""

import grp
import hashlib
import os
import pwd
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

PACKAGES = """hello tree acl attr curl dbus git gpg jq kmod
    make netbase nftables openssl procps socat sudo unzip zip zstd""".split()
UNIT = "[Service]\nUser={app}\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
PKI = Path("/srv/pki")


def sh(script: str) -> str:
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def owned(path: Path, mode: int, owner: str = "root", group: str = "root") -> Path:
    found = path.stat()
    wanted = (mode, pwd.getpwnam(owner).pw_uid, grp.getgrnam(group).gr_gid)
    assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == wanted, f"{path} has another mode or owner"
    return path


def holding(path: Path, text: str) -> Path:
    assert path.read_text() == text, f"{path} holds {path.read_text()!r}"
    return path


def check_files(size: int) -> Iterator[Path]:
    for n in range(size):
        yield owned(holding(Path(f"/srv/files/{n}"), f"setting = {n}\n"), 0o644)


def check_server(size: int) -> Iterator[Path]:
    packages, apps = PACKAGES[: 2 * size], [f"app{n}" for n in range(size)]
    assert sh(f"dpkg-query -W -f '${{db:Status-Status}} ' {' '.join(packages)}").split() == ["installed"] * 2 * size
    assert sh(f"systemctl is-active {' '.join(apps)}").split() == ["active"] * size
    assert sh(f"systemctl is-enabled {' '.join(apps)}").split() == ["enabled"] * size
    for app in apps:
        user = pwd.getpwnam(app)
        assert (user.pw_gid, user.pw_shell) == (grp.getgrnam(app).gr_gid, "/usr/sbin/nologin")
        for parent in ["/etc", "/var/lib", "/var/log"]:
            yield owned(Path(parent, app), 0o750, app, app)
        for n in range(8):
            text = f"name = {app}\npart = {n}\nlisten = 127.0.0.1\n"
            yield owned(holding(Path(f"/etc/{app}/{n}.conf"), text), 0o640, "root", app)
        yield owned(holding(Path(f"/etc/systemd/system/{app}.service"), UNIT.format(app=app)), 0o644)
        assert os.readlink(f"/opt/{app}") == f"/var/lib/{app}"
        yield Path("/opt", app)
        for limit in ["nofile", "nproc"]:
            assert Path("/etc/security/limits.conf").read_text().splitlines().count(f"{app} soft {limit} 4096") == 1
    yield Path("/etc/security/limits.conf")


def check_certificates(size: int) -> Iterator[Path]:
    import yaml
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    sh(f"cd {PKI}; openssl verify -CAfile ca.crt -purpose sslclient " + " ".join(f"user{n}.crt" for n in range(size)))
    for name in (f"user{n}" for n in range(size)):
        cert, key, config = (PKI / f"{name}.{ending}" for ending in ["crt", "key", "conf"])
        certificate = x509.load_pem_x509_certificate(cert.read_bytes())
        assert certificate.subject.rfc4514_string() == f"CN={name}"
        public = load_pem_private_key(key.read_bytes(), None).public_key()
        assert certificate.public_key().public_numbers() == public.public_numbers()
        document = yaml.safe_load(config.read_text())
        assert document["users"][0]["user"] == {"client-certificate": str(cert), "client-key": str(key)}
        assert document["clusters"][0]["cluster"]["server"] == "https://api.example:6443"
        yield from [cert, owned(key, 0o600), owned(config, 0o600)]


@dataclass
class Workload:
    bare: str
    drifting: Path
    check: Callable[[int], Iterator[Path]]


WORKLOADS = {
    # Moved aside: for each new file, ext4 without a journal steps over all the inodes that were deleted lately.
    "files": Workload(
        "mkdir -p /srv/files; mv /srv/files $(mktemp -d /srv/old.XXXXXX); mkdir /srv/files",
        Path("/srv/files/0"),
        check_files,
    ),
    "server": Workload(
        """for app in $(getent group | grep -o '^app[0-9]*'); do
            [ ! -e /etc/systemd/system/$app.service ] || systemctl disable --quiet --now $app
            ! getent passwd $app >/dev/null || userdel $app
            ! getent group $app >/dev/null || groupdel $app
            rm -rf /etc/$app /var/lib/$app /var/log/$app /opt/$app /etc/systemd/system/$app.service
        done
        sed -i '/^app[0-9]/d' /etc/security/limits.conf
        dpkg --purge hello tree 2>/dev/null
        systemctl daemon-reload""",
        Path("/etc/app0/0.conf"),
        check_server,
    ),
    "certificates": Workload(
        f"""rm -rf {PKI}; mkdir {PKI}; cd {PKI}
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ca -days 3650 \
            -addext keyUsage=critical,keyCertSign,cRLSign -keyout ca.key -out ca.crt 2>/dev/null""",
        PKI / "user0.conf",
        check_certificates,
    ),
}


def drift(path: Path) -> None:
    before = path.stat()
    path.write_text(path.read_text().translate(str.maketrans("0123456789", "1234567890")))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def main(verb: str, name: str, size: str, leftovers: str = "") -> None:
    workload = WORKLOADS[name]
    match verb:
        case "bare":
            sh(workload.bare)
            sh(f"rm -rf {leftovers}; sync -f /srv")
        case "drift":
            drift(workload.drifting)
        case "check":
            stamps = [(found.st_ino, found.st_mtime_ns) for found in map(os.lstat, workload.check(int(size)))]
            print(hashlib.sha256(repr(stamps).encode()).hexdigest())
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
