//! Servers that a test runs on a host: files over HTTP, a package index, and a container registry.

use super::{Host, eventually};

impl Host {
    /// Runs a daemon until the lab ends, and waits until it answers HTTP on its port.
    fn start(&self, command: &str, port: u16) {
        self.sh(&format!("setsid -f {command} </dev/null >/dev/null 2>&1"));
        eventually("the server answers", || {
            self.try_sh(&format!("curl -s http://127.0.0.1:{port}/"))
                .success()
        });
    }

    /// Serves `/srv/repo` on port 8000.
    pub fn serve_repository(&self) {
        self.start("busybox httpd -f -p 8000 -h /srv/repo", 8000);
    }

    /// Puts a Python package into `/srv/repo`, as pip expects of an index. It holds one empty module, named as the
    /// package is in lower case.
    pub fn publish_wheel(&self, name: &str, version: &str) {
        let module = name.to_lowercase();
        let page = format!("/srv/repo/{}", module.replace('_', "-"));
        let wheel = format!("{name}-{version}-py3-none-any.whl");
        self.sh(&format!(
            r#"cd "$(mktemp -d)"; mkdir -p {page} {name}-{version}.dist-info; touch {module}.py; cd *.dist-info
            printf 'Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n' > METADATA; touch RECORD
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
            cd ..; zip -qr {page}/{wheel} .
            echo '<!DOCTYPE html><a href="{wheel}">w</a>' > {page}/index.html"#
        ));
    }

    /// Sets podman up to build, push and pull inside the host's namespaces.
    pub fn configure_podman(&self) {
        self.write(
            "/etc/containers/storage.conf",
            "[storage]\ndriver = \"vfs\"\ngraphroot = \"/srv/images\"\nrunroot = \"/run/images\"\n",
        );
        self.write(
            "/etc/containers/containers.conf",
            "[engine]\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"none\"\nlock_type = \"file\"\n",
        );
    }

    /// Serves a container registry over plain HTTP on port 5000.
    pub fn serve_registry(&self) {
        self.serve_registry_with("");
    }

    /// The same, with one more line in its configuration.
    pub fn serve_registry_with(&self, setting: &str) {
        let usual = "version: 0.1\nstorage: {filesystem: {rootdirectory: /srv/registry}}\nhttp: {addr: ':5000'}";
        self.write("/registry.yml", format!("{usual}\n{setting}\n"));
        self.start("docker-registry serve /registry.yml", 5000);
    }

    /// The manifest that the host's registry has for an image, or its error document.
    pub fn published_manifest(&self, name: &str, tag: &str) -> String {
        let accept = "Accept: application/vnd.oci.image.manifest.v1+json";
        self.sh(&format!(
            "curl -s -H '{accept}' 127.0.0.1:5000/v2/{name}/manifests/{tag}"
        ))
    }

    /// The id of one of podman's images; empty if there is no such image.
    pub fn image_id(&self, reference: &str) -> String {
        self.try_sh(&format!(
            "podman image inspect -f '{{{{.Id}}}}' {reference}"
        ))
        .stdout
        .trim()
        .to_owned()
    }
}
