"""Prints what Ansible makes of the variables in a YAML file that start with `out`, as JSON."""
import json
import sys
import warnings

from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar

warnings.simplefilter("ignore")
init_plugin_loader()
loader = DataLoader()
variables = loader.load_from_file(sys.argv[1], trusted_as_template=True)
templar = Templar(loader, variables)
results = {}
for name, value in variables.items():
    if name.startswith("out"):
        try:
            results[name] = json.loads(json.dumps(templar.template(value), allow_nan=False))
        except Exception:
            results[name] = "(unusable)"
print(json.dumps(results))
