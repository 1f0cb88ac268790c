//! One declaration of each kind.
//!
//! `#` is a number that sets a declaration apart from all others. `@` is where the secret goes.

pub struct Case {
    pub kind: &'static str,
    pub name: &'static str,
    pub attributes: &'static [(&'static str, &'static str)],
    /// It names something that the host lacks.
    pub fails: bool,
}

const fn case(
    kind: &'static str,
    name: &'static str,
    attributes: &'static [(&'static str, &'static str)],
) -> Case {
    Case {
        kind,
        name,
        attributes,
        fails: false,
    }
}

const fn failing(
    kind: &'static str,
    name: &'static str,
    attributes: &'static [(&'static str, &'static str)],
) -> Case {
    Case {
        kind,
        name,
        attributes,
        fails: true,
    }
}

/// What a program on the host takes only as an argument: accounts, paths, versions, and what a script itself runs.
/// `KIND.*` is the kind's case as it is written here.
pub const NAMES: &[&str] = &[
    "owner",
    "group",
    "dir.*",
    "tree.*",
    "keypair.*",
    "crl.*",
    "ssh_ca.key",
    "user.comment",
    "user.gid",
    "user.groups",
    "user.home",
    "user.shell",
    "exec.user",
    "exec.shell",
    "probe.user",
    "probe.shell",
    "git.user",
    "git.url",
    "git.revision",
    "image.from",
    "package.file",
    "package.package",
    "package.version",
    "package.venv",
    "helm.namespace",
];

/// A certificate shows these to every peer, and kst shows what a certificate on a host says.
pub const CERTIFIED: &[&str] = &["common_name", "organizations", "dns"];

/// Other kinds wait for these by themselves, and would be skipped after a failure.
pub const AWAITED: &[&str] = &[
    "repository",
    "label",
    "annotation",
    "taint",
    "kernel_module",
];

const ETCD: &[(&str, &str)] = &[
    ("member", r#""m""#),
    ("peers", r#"{ m = "https://127.0.0.1:1/@" }"#),
    ("ca_cert", r#""/srv/#.ca""#),
    CERT,
    ("key", r#""/srv/#.key""#),
];
const CERT: (&str, &str) = ("cert", r#""/srv/#.crt""#);
const KEY: (&str, &str) = ("key", r#""/srv/#.key""#);
const SECRET_KEY: (&str, &str) = ("key", r#""/srv/#@.key""#);
const PATH: (&str, &str) = ("path", r#""/srv/#.json""#);
const CREATE: (&str, &str) = ("create", "true");
const NODE: (&str, &str) = ("node", r#""web1""#);

pub const CASES: &[Case] = &[
    case("file", "/srv/#", &[("content", r#""password = @\n""#)]),
    failing("dir", "/srv/#", &[("owner", r#""@""#)]),
    case("link", "/srv/#", &[("target", r#""/@""#)]),
    failing(
        "tree",
        "/srv/#",
        &[("source", r#""chart""#), ("group", r#""@""#)],
    ),
    case(
        "line",
        "#",
        &[
            PATH,
            CREATE,
            ("line", r#""password @""#),
            ("match", r#""^password""#),
        ],
    ),
    case(
        "block",
        "#",
        &[PATH, CREATE, ("content", r#""password @""#)],
    ),
    failing(
        "replace",
        "#",
        &[PATH, ("match", r#""a""#), ("with", r#""@""#)],
    ),
    case(
        "setting",
        "#",
        &[
            PATH,
            ("key", r#"["login"]"#),
            ("value", r#"{ password = "@" }"#),
        ],
    ),
    case(
        "download",
        "/srv/#",
        &[("url", r#""http://user:@\@web1:8000/chart.tar?token=@""#)],
    ),
    case("read", "/srv/#", &[("default", r#""@""#)]),
    case(
        "archive",
        "/srv/#",
        &[("url", r#""http://user:@\@web1:8000/chart.tar?token=@""#)],
    ),
    case("ca", "#", &[CERT, SECRET_KEY]),
    case("cert", "#", &[CERT, SECRET_KEY]),
    failing(
        "keypair",
        "#",
        &[KEY, ("public", r#""/srv/#.pub""#), ("owner", r#""@""#)],
    ),
    case(
        "acme",
        "#",
        &[
            ("accept_terms", "true"),
            ("dns_command", r#"["true"]"#),
            ("env", r#"{ TOKEN = "@" }"#),
        ],
    ),
    failing(
        "crl",
        "/srv/#.crl",
        &[("ca", r#"ca["main"]"#), ("owner", r#""@""#)],
    ),
    case("ssh_ca", "#", &[KEY, ("hosts", r#"["@"]"#)]),
    failing(
        "ssh_cert",
        "#",
        &[
            ("ca", r#"ssh_ca["main"]"#),
            ("type", r#""user""#),
            ("public", r#""/srv/#@.pub""#),
            ("principals", r#"["a"]"#),
        ],
    ),
    case("trust", "t#", &[("pem", r#""@\n" + read("ca.pem")"#)]),
    case(
        "kubeconfig",
        "/srv/#",
        &[("server", r#""https://lab:6443""#), ("token", r#""@""#)],
    ),
    case(
        "package",
        "#",
        &[
            ("package", r#""tiny#""#),
            ("provider", r#""pip""#),
            ("venv", r#""/srv/venv""#),
            ("index_url", r#""http://user:@\@127.0.0.1:8000/""#),
        ],
    ),
    case(
        "repository",
        "r#",
        &[
            ("url", r#""http://user:@\@web1:8000/""#),
            ("trusted", "true"),
            ("enabled", "false"),
        ],
    ),
    case(
        "git",
        "/srv/#",
        &[("url", r#""http://user:@\@web1:8000/project.git""#)],
    ),
    failing("image", "app:#", &[("build", r#""/srv/repo/@""#)]),
    case(
        "exec",
        "#",
        &[
            ("shell", r#""echo @; cat; env""#),
            ("stdin", r#""@""#),
            ("always", "true"),
        ],
    ),
    case("group", "g#", &[("gid", "secret(20#)")]),
    case(
        "user",
        "u#",
        &[
            (
                "authorized_keys",
                r#"["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 @"]"#,
            ),
            ("password", r#""$6$@""#),
        ],
    ),
    case("label", "k#", &[NODE, ("value", r#""@""#)]),
    case("annotation", "k#", &[NODE, ("value", r#""@""#)]),
    case(
        "taint",
        "k#",
        &[NODE, ("effect", r#""NoSchedule""#), ("value", r#""@""#)],
    ),
    case(
        "object",
        "#",
        &[(
            "manifest",
            r#"{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "m#" }, data = { a = "@" } }"#,
        )],
    ),
    case(
        "query",
        "#",
        &[("kind", r#""Node""#), ("selector", r#""zone=@""#)],
    ),
    case("csr", "#", &[CERT, SECRET_KEY]),
    case(
        "csr_approval",
        "#",
        &[("nodes", r#"["@"]"#), ("wait", "false")],
    ),
    case(
        "helm",
        "h#",
        &[
            ("chart", r#""/srv/repo/chart""#),
            ("values", r#"{ password = "@" }"#),
        ],
    ),
    case(
        "service",
        "s#",
        &[
            (
                "unit",
                r#"{ Service = { ExecStart = "/bin/sleep infinity", Environment = "P=@" } }"#,
            ),
            ("running", "true"),
        ],
    ),
    failing("sysctl", "net.ipv4.#", &[("value", r#""@""#)]),
    failing(
        "kernel_module",
        "lab_absent_#",
        &[("value", r#"{ key = "@" }"#)],
    ),
    case(
        "firewall",
        "f#",
        &[
            ("port", "8443"),
            ("from", r#"secret("10.77.9.9")"#),
            ("provider", r#""nftables""#),
        ],
    ),
    case(
        "firewall_policy",
        "#",
        &[("default", r#""allow""#), ("exclusive", "secret(false)")],
    ),
    case("upgrade", "#", &[("security", "secret(true)")]),
    case(
        "probe",
        "#",
        &[
            ("shell", r#""echo @; exit 1""#),
            ("stdin", r#""@""#),
            ("env", r#"{ A = "@" }"#),
        ],
    ),
    failing(
        "check",
        "#",
        &[("that", "false"), ("message", r#""it is @""#)],
    ),
    case(
        "turn",
        "#",
        &[
            ("covers", "[]"),
            ("first", r#"[{ shell = "echo @; false" }]"#),
        ],
    ),
    failing(
        "kubeconfig_cert",
        "/srv/#.conf",
        &[
            ("ca", r#"ca["main"]"#),
            ("common_name", r#""@""#),
            ("user", r#""@""#),
        ],
    ),
    failing("etcd_member", "#", ETCD),
    case("etcd_quorum", "#", ETCD),
    case("reboot", "#", &[("if_required", "secret(false)")]),
    case(
        "mount",
        "/srv/#",
        &[("device", r#""tmpfs""#), ("mounted", "secret(false)")],
    ),
    failing(
        "filesystem",
        "/srv/#",
        &[("type", r#""ext4""#), ("force", "secret(false)")],
    ),
    case(
        "wait",
        "#",
        &[("url", r#""http://user:@\@web1:8000/chart.tar?token=@""#)],
    ),
];
