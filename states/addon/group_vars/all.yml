packages:
  debian: [git, make, podman, python3-venv, jq]
  redhat: [git, make, podman, python3, jq]
  redhat 8: [git, make, podman, python39, jq]
pip: [packaging==24.2]

repository: https://git.example.com/pinner.git
revision: v1.0
exclusive_cores: 2
registry: m1:5000

api_server: service # or static-pod
