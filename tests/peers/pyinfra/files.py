from io import StringIO

from pyinfra import host
from pyinfra.operations import files

for n in range(host.data.size):
    files.put(StringIO(f"setting = {n}\n"), f"/srv/files/{n}", mode="644", create_remote_dir=False)
