//! The words that the language itself gives a meaning.

use super::{Class, Topic};

/// The name, its form or type, and what it is.
type Row = (&'static str, &'static str, &'static str);

const STATEMENTS: &[Row] = &[
    (
        "let",
        "let name = value",
        "Names a value for the rest of the block. It never changes.",
    ),
    (
        "if",
        "if condition { … } else { … }",
        "Chooses between blocks of statements, or between two values.",
    ),
    (
        "for",
        "for item in list { … }",
        "Repeats statements. Over a map, write `for key, value in map`.",
    ),
    (
        "on",
        "on hosts { … }",
        "Limits statements to a host, a list of hosts, or the host of that name.",
    ),
    (
        "import",
        "import \"path.kst\" as name",
        "Reads another file, once. Paths that start with `std/` are built in.",
    ),
    (
        "state",
        "state name(parameter: Type = default) { … }",
        "Declares a state, which is then used like a kind.",
    ),
    (
        "kind",
        "kind name(parameter: Type) { observe { … } current = … apply { … } remove { … } }",
        "Defines a kind of resource by how to observe, apply and remove it.",
    ),
    (
        "fn",
        "fn name(parameter: Type = default) -> Type = value",
        "Defines a function. It cannot call itself.",
    ),
    (
        "test",
        "test \"name\" { … }",
        "Resources and assertions that only `kst test` evaluates.",
    ),
    (
        "given",
        "given { vars = …, facts = … }",
        "In a test: its `vars`, `facts`, `host`, `groups`, `host_vars` and `probes`, or the error with which it `fails`.",
    ),
    (
        "output",
        "output name = value",
        "In a state: a value that its users read as a field of a reference to it.",
    ),
    ("type", "type Name = Type", "Gives a type a name."),
    (
        "assert",
        "assert condition, \"message\"",
        "Stops with the message, before any host is touched, if false.",
    ),
    (
        "project",
        "project \"name\"",
        "In the entry file: the owner of these resources on a host that projects share.",
    ),
];

const TYPES: &[Row] = &[
    ("String", "String", "Any text."),
    (
        "Int",
        "Int(min, max)",
        "A whole number. The bounds are optional, and both are included.",
    ),
    ("Bool", "Bool", "`true` or `false`."),
    (
        "Duration",
        "Duration",
        "A span of time, such as `250ms`, `30s`, `5m`, `12h` or `365d`.",
    ),
    ("Path", "Path", "An absolute path on a host."),
    (
        "SourcePath",
        "SourcePath",
        "A file beside the states, relative to the file that names it.",
    ),
    ("Url", "Url", "A URL with its scheme."),
    ("Ip", "Ip", "An IPv4 or IPv6 address."),
    ("Cidr", "Cidr", "A network, such as `\"10.0.0.0/24\"`."),
    ("Port", "Port", "A TCP or UDP port number."),
    (
        "Mode",
        "Mode",
        "File permissions in a string, octal or symbolic.",
    ),
    (
        "Secret",
        "Secret",
        "Text that is hidden in all output from here on.",
    ),
    ("Host", "Host", "A host of the inventory."),
    ("Any", "Any", "Any value."),
    ("Enum", "Enum(\"a\", \"b\")", "One of the listed strings."),
    (
        "Pattern",
        "Pattern('regex')",
        "A string that fits the regular expression from end to end.",
    ),
    ("List", "List(T)", "A list whose items are of type `T`."),
    ("Map", "Map(T)", "A map from strings to values of type `T`."),
    (
        "Ref",
        "Ref(kind)",
        "A reference to a resource of that kind.",
    ),
];

const HOST: &[Row] = &[
    ("name", "String", "Its name in the inventory."),
    (
        "address",
        "String",
        "The name or address by which it is reached, without user or port.",
    ),
    ("groups", "List(String)", "The names of its groups."),
    ("vars", "Map(Any)", "Its data."),
    ("facts", "Map(Any)", "What it says about itself."),
    (
        "reachable",
        "Bool",
        "Whether kst could log in to it. `kst check` takes it to be true.",
    ),
];

const FACTS: &[Row] = &[
    ("arch", "String", "The processor, as `uname -m` names it."),
    (
        "hostname",
        "String",
        "The host's own name, up to the first dot.",
    ),
    ("fqdn", "String", "The host's own full name."),
    (
        "addresses",
        "List(Ip)",
        "Sorted, without loopback, link-local, container and temporary addresses.",
    ),
    (
        "default_address",
        "Ip",
        "The source address of the default route.",
    ),
    ("cpus", "Int", "The number of processors."),
    ("memory", "Int", "The memory in bytes."),
    (
        "init",
        "String",
        "`\"systemd\"`, or else the name of process 1.",
    ),
    ("kernel", "String", "The kernel's release."),
    (
        "interfaces",
        "Map({ mac, mtu, up, addresses })",
        "The network interfaces, by name.",
    ),
    (
        "routes",
        "List({ destination, gateway, interface, metric })",
        "The main routing table.",
    ),
    ("dns", "{ servers, search }", "From `/etc/resolv.conf`."),
    (
        "mounts",
        "Map({ device, type, options, size, available })",
        "The mounts, by path.",
    ),
    (
        "disks",
        "Map({ size, rotational, partitions })",
        "The block devices, by name.",
    ),
    ("virtualization", "String", "Such as `kvm` or `none`."),
    ("package_manager", "String", "Such as `apt` or `dnf`."),
    (
        "selinux",
        "String",
        "`enforcing`, `permissive` or `disabled`.",
    ),
    ("timezone", "String", "Such as `Europe/Berlin`."),
    (
        "release",
        "String",
        "The system's version with its point release, such as `12.5`.",
    ),
    ("nodename", "String", "As `uname -n` prints it."),
    ("fips", "Bool", "Whether the kernel is in FIPS mode."),
    (
        "account",
        "{ name, uid, gid, home, path }",
        "The account that kst works as, and its `PATH`.",
    ),
    (
        "hardware",
        "{ sockets, cores, threads, swap, vendor, product }",
        "The processors, the swap space and the machine's make.",
    ),
    ("python", "String", "The version of `python3`, or empty."),
    (
        "custom",
        "Map(Any)",
        "The files in `/etc/kst/facts.d` and `/etc/ansible/facts.d`, by name.",
    ),
];

const OS: &[Row] = &[
    (
        "family",
        "String",
        "`debian`, `redhat`, `suse`, `alpine`, `arch` or `flatcar`; otherwise the same as `id`.",
    ),
    ("id", "String", "`ID` in os-release."),
    (
        "version",
        "String",
        "`VERSION_ID` in os-release. Empty on a rolling release.",
    ),
    (
        "codename",
        "String",
        "`VERSION_CODENAME` in os-release, or empty.",
    ),
    ("major", "Int", "The first number of `version`, or 0."),
];

fn topics(class: Class, rows: &'static [Row]) -> impl Iterator<Item = Topic> {
    rows.iter()
        .map(move |(name, form, doc)| Topic::new(class, *name, *form, *doc))
}

pub fn statements() -> impl Iterator<Item = Topic> {
    topics(Class::Keyword, STATEMENTS)
}

pub fn types() -> impl Iterator<Item = Topic> {
    topics(Class::Type, TYPES)
}

pub fn functions() -> impl Iterator<Item = Topic> {
    kst_eval::functions().map(|function| {
        let form = format!("{} → {}", function.signature(), function.result());
        Topic::new(Class::Function, function.name, form, function.doc)
    })
}

/// The names that are in scope everywhere.
pub fn values() -> impl Iterator<Item = Topic> {
    let os = Topic::new(
        Class::Field,
        "os",
        "Map(String)",
        "The operating system: its `family`, `id` and `version`.",
    );
    let os = Topic {
        fields: topics(Class::Field, OS).collect(),
        ..os
    };
    let facts: Vec<_> = [os]
        .into_iter()
        .chain(topics(Class::Field, FACTS))
        .collect();
    kst_eval::BUILTINS.into_iter().map(move |(name, doc)| {
        let with_facts = |field: Topic| {
            if field.name == "facts" {
                Topic {
                    fields: facts.clone(),
                    ..field
                }
            } else {
                field
            }
        };
        let fields = if name == "host" {
            topics(Class::Field, HOST).map(with_facts).collect()
        } else {
            Vec::new()
        };
        with_facts(Topic {
            fields,
            ..Topic::new(Class::Value, name, name, doc)
        })
    })
}
