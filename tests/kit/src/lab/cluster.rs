//! A real etcd and kube-apiserver on the lab's own address.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Authority, Credentials, Host, Lab, Outcome, eventually, program};

/// The choices for a [`Cluster`].
#[derive(Default)]
#[must_use]
pub struct ClusterBuilder {
    authority: Option<Authority>,
    signs: bool,
    flags: Vec<String>,
}

impl ClusterBuilder {
    /// Uses this CA, given as PEM, for the server's certificate and for clients.
    pub fn ca(mut self, cert: &str, key: &str) -> Self {
        self.authority = Some(Authority {
            cert: cert.to_owned(),
            key: key.to_owned(),
        });
        self
    }

    /// Also runs kube-controller-manager, to sign approved certificate requests with the CA.
    pub fn signer(self) -> Self {
        Self {
            signs: true,
            ..self
        }
    }

    /// One more flag for kube-apiserver.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    /// Returns once the API server is ready.
    pub fn start(self, lab: &Lab) -> Cluster {
        let number = lab.shared.clusters.fetch_add(1, Ordering::Relaxed);
        let mut cluster = Cluster {
            lab: lab.clone(),
            number,
            path: lab.path().join(format!("cluster{number}")),
            authority: self
                .authority
                .unwrap_or_else(|| Authority::generate("kubernetes")),
            flags: self.flags,
            api_server: Mutex::new(None),
            daemons: Vec::new(),
        };
        cluster.write_credentials();
        cluster.daemons.push(cluster.start_etcd());
        cluster.start();
        if self.signs {
            cluster.daemons.push(cluster.start_signer());
        }
        cluster
    }
}

/// A Kubernetes API with RBAC and client certificates, and no kubelet. It runs until it is dropped.
#[must_use = "a cluster runs only until it is dropped"]
pub struct Cluster {
    lab: Lab,
    number: u16,
    path: PathBuf,
    authority: Authority,
    flags: Vec<String>,
    api_server: Mutex<Option<Daemon>>,
    daemons: Vec<Daemon>,
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// 6443 for the first cluster of a lab.
    pub fn port(&self) -> u16 {
        6443 + self.number
    }

    /// The API server's URL. Its certificate also names `lab`, `fd77::1`, `kubernetes` and loopback.
    pub fn server(&self) -> String {
        format!("https://{}:{}", self.lab.address(), self.port())
    }

    pub fn ca(&self) -> &Authority {
        &self.authority
    }

    /// The administrator's kubeconfig on this machine. It embeds everything, so it works on hosts too.
    pub fn kubeconfig(&self) -> PathBuf {
        self.path.join("admin.conf")
    }

    /// Gives `host` the administrator's kubeconfig, as `/etc/kubernetes/admin.conf`.
    pub fn grant_admin(&self, host: &Host) {
        host.write(
            "/etc/kubernetes/admin.conf",
            fs::read(self.kubeconfig()).unwrap(),
        );
    }

    /// The text of a kubeconfig for a subject such as `/O=developers/CN=reader`.
    pub fn kubeconfig_for(&self, subject: &str) -> String {
        let client = self.authority.client(subject);
        let [ca, cert, key] = [&self.authority.cert, &client.cert, &client.key]
            .map(|pem| BASE64_STANDARD.encode(pem));
        format!(
            "apiVersion: v1
kind: Config
clusters:
- name: lab
  cluster:
    server: {server}
    certificate-authority-data: {ca}
users:
- name: lab
  user:
    client-certificate-data: {cert}
    client-key-data: {key}
contexts:
- name: lab
  context:
    cluster: lab
    user: lab
current-context: lab
",
            server = self.server()
        )
    }

    /// Runs kubectl as the administrator and returns its output; panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments).unwrap()
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command("kubectl").args(arguments), b"")
    }

    /// `kubectl apply` of YAML or JSON.
    #[track_caller]
    pub fn apply(&self, manifest: &str) -> String {
        let arguments = ["apply", "--validate=false", "--filename=-"];
        Outcome::of(self.command("kubectl").args(arguments), manifest.as_bytes()).unwrap()
    }

    /// Registers a Node, as its kubelet would.
    #[track_caller]
    pub fn add_node(&self, name: &str) {
        let node = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": { "name": name, "labels": { "kubernetes.io/hostname": name } },
        });
        let arguments = ["create", "--raw=/api/v1/nodes", "--filename=-"];
        Outcome::of(
            self.command("kubectl").args(arguments),
            node.to_string().as_bytes(),
        )
        .unwrap();
    }

    /// One of the lab's programs, such as kubectl or helm, set up to act as the administrator.
    pub fn command(&self, name: &str) -> Command {
        let mut command = self.lab.command(program(name));
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("HOME", &self.path);
        command
    }

    /// Kills the API server. etcd keeps the data.
    pub fn stop(&self) {
        self.api_server().take();
    }

    /// Starts the API server after [`Cluster::stop`], and waits until it is ready.
    pub fn start(&self) {
        let mut api_server = self.api_server();
        assert!(api_server.is_none(), "the API server is already running");
        let flags = [
            &format!("--etcd-servers=http://{}", self.etcd_address()),
            &format!("--advertise-address={}", self.lab.address()),
            &format!("--secure-port={}", self.port()),
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=Node,RBAC",
            "--client-ca-file=ca.crt",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--allow-privileged",
        ];
        let flags = flags
            .into_iter()
            .chain(self.flags.iter().map(String::as_str));
        let Daemon(process) = api_server.insert(self.spawn("kube-apiserver", flags));
        eventually("the API server is ready", || {
            assert!(
                process.try_wait().unwrap().is_none(),
                "kube-apiserver ended:\n{}",
                self.log("kube-apiserver")
            );
            self.answers("/readyz") && self.answers("/api/v1/namespaces/default")
        });
    }

    /// What `etcd`, `kube-apiserver` or `kube-controller-manager` has printed since it last started.
    fn log(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(format!("{name}.log"))).unwrap()
    }

    /// Asks with curl, which starts much faster than kubectl.
    fn answers(&self, path: &str) -> bool {
        let mut curl = self.lab.command("curl");
        curl.current_dir(&self.path)
            .args([
                "--disable",
                "--fail",
                "--insecure",
                "--noproxy",
                "*",
                "--max-time",
                "10",
            ])
            .args(["--cert", "probe.crt", "--key", "probe.key"])
            .arg(self.server() + path);
        Outcome::of(&mut curl, b"").success()
    }

    fn api_server(&self) -> MutexGuard<'_, Option<Daemon>> {
        self.api_server
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn write_credentials(&self) {
        const ADMIN: &str = "/O=system:masters/CN=admin";
        fs::create_dir(&self.path).unwrap();
        let write = |name: &str, text: &str| fs::write(self.path.join(name), text).unwrap();
        let write_pair = |name: &str, Credentials { cert, key }| {
            write(&format!("{name}.crt"), &cert);
            write(&format!("{name}.key"), &key);
        };
        let names = "DNS:lab,DNS:localhost,DNS:kubernetes,IP:127.0.0.1,IP:::1,IP:fd77::1";
        write("ca.crt", &self.authority.cert);
        write("ca.key", &self.authority.key);
        write_pair(
            "server",
            self.authority
                .server(&format!("{names},IP:{}", self.lab.address())),
        );
        write_pair("probe", self.authority.client(ADMIN));
        let generate = ["ecparam", "-genkey", "-name", "prime256v1", "-noout"];
        write(
            "accounts.key",
            &Outcome::of(Command::new("openssl").args(generate), b"").unwrap(),
        );
        write("admin.conf", &self.kubeconfig_for(ADMIN));
    }

    fn etcd_address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 2379 + 2 * self.number).into()
    }

    fn start_etcd(&self) -> Daemon {
        let flags = [
            &format!("--data-dir=../memory/etcd{}", self.number),
            &format!("--listen-client-urls=http://{}", self.etcd_address()),
            &format!("--advertise-client-urls=http://{}", self.etcd_address()),
            &format!(
                "--listen-peer-urls=http://127.0.0.1:{}",
                2380 + 2 * self.number
            ),
            // A single member elects itself only after this timeout.
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ];
        let etcd = self.spawn("etcd", flags);
        let listens = || TcpStream::connect(self.etcd_address()).is_ok();
        eventually("etcd listens", || self.lab.within(listens));
        etcd
    }

    fn start_signer(&self) -> Daemon {
        let flags = [
            "--controllers=csrsigning",
            "--kubeconfig=admin.conf",
            "--cluster-signing-cert-file=ca.crt",
            "--cluster-signing-key-file=ca.key",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            "--flex-volume-plugin-dir=plugins",
            "--leader-elect=false",
            "--secure-port=0",
        ];
        self.spawn("kube-controller-manager", flags)
    }

    fn spawn<'a>(&self, name: &str, flags: impl IntoIterator<Item = &'a str>) -> Daemon {
        let log = File::create(self.path.join(format!("{name}.log"))).unwrap();
        let mut command = self.lab.command(program(name));
        // Collecting garbage less often shortens the start by much, for some memory.
        command
            .args(flags)
            .env_clear()
            .env("GOGC", "400")
            .current_dir(&self.path)
            .process_group(0);
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        Daemon(command.spawn().unwrap())
    }
}
