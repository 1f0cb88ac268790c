//! A host's facts as Ansible names and spells them.

use ipnet::IpNet;
use kst_core::Diagnostic;
use kst_core::value::{Map, Reason, Value};
use kst_data::json::from_serde;
use serde_json::{Value as Json, json};

/// Ansible's facts for which kst has none. To take them for undefined would silently choose another branch.
const LACKING: &str = "apparmor bios_date bios_vendor bios_version board_name cmdline date_time device_links devices \
    form_factor loadavg lvm machine_id memfree_mb memory_mb proc_cmdline processor product_serial product_uuid \
    product_version ssh_host_key_ecdsa_public ssh_host_key_ed25519_public ssh_host_key_rsa_public swapfree_mb \
    uptime_seconds default_ipv6";

/// False for the `ansible_*` variables that are settings.
pub fn may_be_fact(name: &str) -> bool {
    const SETTINGS: &str = "ssh become sudo su port pass password connection private play role loop index parent limit pipelining shell";
    let first = name.split('_').next().unwrap_or_default();
    !matches!(name, "user" | "python_interpreter") && !SETTINGS.split(' ').any(|it| it == first)
}

/// `facts` is kst's own value.
pub fn ansible_facts(facts: &Json) -> Value {
    let lacking = |name: &str| {
        let error = Diagnostic::error(format!("kst does not have Ansible's fact `{name}`"));
        Value::unusable(
            error.help("ask the host with a `probe`, and pass the answer as a variable"),
            Reason::Wrong,
        )
    };
    let mut all = Map::from_iter(
        LACKING
            .split_whitespace()
            .map(|name| (name.into(), lacking(name))),
    );
    let parts = [
        system(facts),
        hardware(facts),
        identity(facts),
        network(facts),
    ];
    for (name, value) in parts.iter().filter_map(Json::as_object).flatten() {
        all.insert(
            name.as_str().into(),
            if value.is_null() {
                lacking(name)
            } else {
                from_serde(value)
            },
        );
    }
    all.into()
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn distribution(id: &str) -> String {
    let known = match id {
        "rhel" | "redhat" => "RedHat",
        "centos" => "CentOS",
        "almalinux" => "AlmaLinux",
        "ol" => "OracleLinux",
        "amzn" => "Amazon",
        "arch" => "Archlinux",
        "sles" => "SLES",
        "opensuse-leap" => "openSUSE Leap",
        "opensuse-tumbleweed" => "openSUSE Tumbleweed",
        "linuxmint" => "Linux Mint",
        "raspbian" => "Debian",
        _ => {
            return id
                .chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(id.chars().skip(1))
                .collect();
        }
    };
    known.into()
}

fn system(facts: &Json) -> Json {
    let os = &facts["os"];
    let or_none = |text: &str| {
        if text.is_empty() {
            "NA".to_owned()
        } else {
            text.to_owned()
        }
    };
    let version = or_none(
        facts["release"]
            .as_str()
            .filter(|it| !it.is_empty())
            .unwrap_or(text(&os["version"])),
    );
    let name = distribution(text(&os["id"]));
    let python = facts["python"].as_str().filter(|it| !it.is_empty());
    let virtualization = facts["virtualization"].as_str();
    let mount = |(path, it): (&String, &Json)| {
        let options = Vec::from_iter(items(&it["options"]).map(text)).join(",");
        let device = text(&it["device"]);
        (device.starts_with('/') || device.contains(":/")).then(|| {
            json!({ "mount": path, "device": device, "fstype": it["type"], "options": options, "size_total": it["size"], "size_available": it["available"] })
        })
    };
    json!({
        "system": "Linux",
        "os_family": distribution(text(&os["family"])),
        "distribution": name,
        "distribution_version": version,
        "distribution_major_version": version.split('.').next(),
        "distribution_release": or_none(text(&os["codename"])),
        "lsb": { "id": name, "codename": os["codename"], "release": os["version"], "major_release": version.split('.').next() },
        "architecture": facts["arch"],
        "machine": facts["arch"],
        "userspace_bits": if text(&facts["arch"]).contains("64") || facts["arch"] == "s390x" { "64" } else { "32" },
        "kernel": facts["kernel"],
        "service_mgr": facts["init"],
        "pkg_mgr": facts["package_manager"],
        "python_version": python,
        "python": python.map(|version| {
            let parts = ["major", "minor", "micro"].into_iter().zip(version.split('.').map(|it| it.parse::<u32>().ok()));
            json!({ "version": Json::from_iter(parts) })
        }),
        "fips": facts["fips"],
        "selinux": facts["selinux"].as_str().map(|mode| match mode {
            "disabled" => json!({ "status": mode }),
            _ => json!({ "status": "enabled", "mode": mode }),
        }),
        "virtualization_role": virtualization.map(|it| if it == "none" { "NA" } else { "guest" }),
        "virtualization_type": virtualization.map(|it| match it {
            "none" => "NA",
            "qemu" | "amazon" | "google" => "kvm",
            "vmware" => "VMware",
            "oracle" => "virtualbox",
            "microsoft" => "VirtualPC",
            "systemd-nspawn" | "container-other" => "container",
            other => other,
        }),
        "mounts": facts["mounts"].as_object().map(|all| Vec::from_iter(all.iter().filter_map(mount))),
        "ansible_local": facts["custom"],
    })
}

fn hardware(facts: &Json) -> Json {
    let (own, mebibytes) = (&facts["hardware"], |bytes: &Json| {
        bytes.as_i64().map(|it| it >> 20)
    });
    let name = |key: &str| {
        own[key]
            .as_str()
            .map(|it| if it.is_empty() { "NA" } else { it })
    };
    json!({
        "processor_vcpus": facts["cpus"],
        "processor_nproc": facts["cpus"],
        "processor_count": own["sockets"],
        "processor_cores": own["cores"],
        "processor_threads_per_core": own["threads"],
        "memtotal_mb": mebibytes(&facts["memory"]),
        "swaptotal_mb": mebibytes(&own["swap"]),
        "system_vendor": name("vendor"),
        "product_name": name("product"),
    })
}

fn identity(facts: &Json) -> Json {
    let account = &facts["account"];
    json!({
        "hostname": facts["hostname"],
        "nodename": facts["nodename"],
        "fqdn": facts["fqdn"],
        "domain": text(&facts["fqdn"]).split_once('.').map_or("", |(_, domain)| domain),
        "user_id": account["name"],
        "user_uid": account["uid"],
        "user_gid": account["gid"],
        "user_dir": account["home"],
        "env": account.is_object().then(|| json!({ "HOME": account["home"], "USER": account["name"], "LOGNAME": account["name"], "PATH": account["path"] })),
    })
}

fn network(facts: &Json) -> Json {
    let addresses = |is_six| {
        Vec::from_iter(items(&facts["addresses"]).filter(|it| text(it).contains(':') == is_six))
    };
    let mut all = json!({
        "all_ipv4_addresses": addresses(false),
        "all_ipv6_addresses": addresses(true),
        "dns": facts["dns"].as_object().map(|_| json!({ "nameservers": facts["dns"]["servers"], "search": facts["dns"]["search"] })),
        "interfaces": facts["interfaces"].as_object().map(|all| Vec::from_iter(all.keys())),
        "default_ipv4": { "address": facts["default_address"] },
    });
    for (name, it) in facts["interfaces"].as_object().into_iter().flatten() {
        let mut interface = json!({ "device": name, "active": it["up"], "mtu": it["mtu"], "macaddress": it["mac"], "ipv6": [] });
        for network in items(&it["addresses"]).filter_map(|it| text(it).parse::<IpNet>().ok()) {
            let (address, prefix) = (network.addr().to_string(), network.prefix_len().to_string());
            if let (IpNet::V6(_), Some(list)) = (network, interface["ipv6"].as_array_mut()) {
                list.push(json!({ "address": address, "prefix": prefix }));
                continue;
            }
            let mut own = json!({
                "address": address, "prefix": prefix, "netmask": network.netmask().to_string(),
                "network": network.network().to_string(), "broadcast": network.broadcast().to_string(),
            });
            if interface.get("ipv4").is_none() {
                interface["ipv4"] = own.clone();
            }
            if facts["default_address"] == address {
                let route = items(&facts["routes"])
                    .find(|it| it["interface"] == *name && text(&it["gateway"]).contains('.'));
                (own["interface"], own["alias"]) = (json!(name), json!(name));
                (own["macaddress"], own["mtu"]) = (it["mac"].clone(), it["mtu"].clone());
                own["gateway"] = json!(route.map(|it| &it["gateway"]));
                all["default_ipv4"] = own;
            }
        }
        all[name.replace(['-', ':'], "_")] = interface;
    }
    all
}
