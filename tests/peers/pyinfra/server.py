from io import StringIO

from pyinfra import host
from pyinfra.operations import apt, files, server, systemd

PACKAGES: list[str] = """hello tree acl attr curl dbus git gpg jq kmod
    make netbase nftables openssl procps socat sudo unzip zip zstd""".split()

apt.packages(PACKAGES[: 2 * host.data.size])
for app in (f"app{n}" for n in range(host.data.size)):
    server.group(app, system=True)
    server.user(app, group=app, system=True, shell="/usr/sbin/nologin", ensure_home=False)
    for parent in ["/etc", "/var/lib", "/var/log"]:
        files.directory(f"{parent}/{app}", user=app, group=app, mode="750")
    for part in range(8):
        text = StringIO(f"name = {app}\npart = {part}\nlisten = 127.0.0.1\n")
        files.put(text, f"/etc/{app}/{part}.conf", user="root", group=app, mode="640", create_remote_dir=False)
    for limit in ["nofile", "nproc"]:
        files.line("/etc/security/limits.conf", f"{app} soft {limit} 4096")
    files.link(f"/opt/{app}", target=f"/var/lib/{app}", create_remote_dir=False)
    text = StringIO(f"[Service]\nUser={app}\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n")
    unit = files.put(text, f"/etc/systemd/system/{app}.service", mode="644", create_remote_dir=False)
    systemd.daemon_reload(_if=unit.did_change)
    systemd.service(app, running=True, enabled=True)
