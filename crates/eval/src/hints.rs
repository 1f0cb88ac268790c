//! What people who come from Ansible, Salt or Puppet write, and what it is called here.

use kst_core::value::Value;

pub fn kind(word: &str) -> Option<&'static str> {
    Some(match word {
        "directory" | "folder" => "a directory is a `dir`",
        "symlink" => "a symbolic link is a `link`, with `target = …`",
        "copy" | "managed" => "use `file`, with `source = \"…\"` or `content = \"…\"`",
        "template" => "use `file`, with `content = template(\"….tera\")`",
        "synchronize" | "recurse" => "use `tree` to copy a directory",
        "lineinfile" | "file_line" => "use `line`",
        "blockinfile" | "blockreplace" => "use `block`",
        "ini_file" | "ini_setting" | "augeas" => "use `setting`",
        "get_url" => "use `download`",
        "unarchive" => "use `archive`",
        "slurp" | "fetch" => "use `read`",
        "apt" | "yum" | "dnf" | "pkg" | "pip" | "apk" | "zypper" => "use `package`",
        "apt_repository" | "yum_repository" | "yumrepo" | "pkgrepo" => "use `repository`",
        "systemd" | "systemd_service" => "use `service`",
        "command" | "shell" | "cmd" | "script" | "raw" => {
            "use `exec`, with `command = […]` or `shell = \"…\"`"
        }
        "certificate" | "x509_certificate" | "openssl_certificate" => "use `cert`",
        "wait_for" => "use `wait`",
        "uri" => "use `request`, or `wait`",
        "crontab" => "use `cron`",
        "alternatives" => "use `alternative`",
        "locale_gen" => "use `locale`",
        "pamd" => "use `pam`",
        "modprobe" | "kmod" => "use `kernel_module`",
        "ufw" | "firewalld" | "iptables" => "use `firewall`",
        "vcsrepo" => "use `git`",
        "k8s" => "use `object`, with `manifest = …`",
        "ssh_authorized_key" | "ssh_auth" => "use `authorized_key`",
        "handler" | "handlers" | "notify" => {
            "there are no handlers: give the service `restart_on = [file[\"…\"]]`"
        }
        "class" | "define" | "role" => "define a reusable unit with `state name(…) { … }`",
        "node" | "hosts" | "play" => "choose hosts with `on … { … }`",
        "set_fact" => "bind a name with `let name = …`",
        _ => return None,
    })
}

/// The attributes that may be meant; which one exists depends on the kind.
pub fn renamed_attribute(word: &str) -> &'static [&'static str] {
    match word {
        "src" => &["source", "target", "url"],
        "source" => &["target", "url"],
        "dest" => &["path"],
        "contents" | "text" | "block" => &["content"],
        "user" => &["owner"],
        "runas" | "become_user" => &["user"],
        "permissions" | "perms" | "file_mode" => &["mode"],
        "require" | "after" | "depends_on" | "needs" => &["requires"],
        "require_in" => &["before"],
        "watch" | "subscribe" | "onchanges" | "listen" | "refreshonly" => &["restart_on", "run_on"],
        "enable" => &["enabled"],
        "regexp" | "regex" | "pattern" => &["match"],
        "insertafter" => &["after"],
        "insertbefore" => &["above"],
        "cmd" | "argv" => &["command"],
        "chdir" => &["cwd"],
        "environment" => &["env"],
        "onlyif" => &["only_if", "when"],
        "if" | "condition" => &["when"],
        "checksum" | "source_hash" => &["sha256"],
        "repo" => &["url"],
        "rev" | "version" | "branch" => &["revision"],
        "cn" => &["common_name"],
        "sans" | "subject_alt_name" => &["dns"],
        "serial" | "throttle" => &["at_once"],
        _ => &[],
    }
}

pub fn attribute(kind: &str, word: &str) -> Option<String> {
    let hint = match (kind, word) {
        ("service", "state") => {
            "write `running = true` or `running = false`; `restart_on` restarts it"
        }
        ("file", "state") => {
            "a `file` is present unless it has `ensure = \"absent\"`; use `dir` or `link` for those"
        }
        (_, "state") => "a resource is present unless it has `ensure = \"absent\"`",
        (_, "name" | "title" | "dest" | "path") => {
            return Some(format!("it is the name: `{kind} \"…\" {{ … }}`"));
        }
        (_, "notify" | "watch_in") => {
            "say it on the service instead: `restart_on = [this resource]`, or `reload_on`"
        }
        (_, "subscribe" | "watch") => "to come after another resource, write `requires = […]`",
        (_, "register") => {
            return Some(format!(
                "read a field of the resource where you need it: `{kind}[\"…\"].field`"
            ));
        }
        (_, "loop" | "with_items" | "names" | "for_each") => {
            "put the resource inside `for item in list { … }`"
        }
        (_, "ignore_errors") => "write `on_failure = \"continue\"`",
        (_, "become" | "sudo") => "run kst with `--sudo`",
        (_, "delegate_to" | "hosts" | "run_once") => "put the resource inside `on host { … }`",
        (_, "makedirs" | "parents") => "missing parent directories are always created",
        (_, "template" | "context" | "vars") => {
            "write `content = template(\"….tera\", { name = value })`"
        }
        (_, "no_log" | "show_diff" | "sensitive") => "wrap the value in `secret(…)`",
        (_, "daemon_reload") => "systemd is reloaded whenever a unit has changed",
        _ => return None,
    };
    Some(hint.to_owned())
}

/// For a value of the wrong type, where the advice for its type alone would mislead.
pub fn value(kind: &str, attribute: &str, value: &Value) -> Option<&'static str> {
    Some(match (kind, attribute, value) {
        ("package", "package", Value::List(_)) => {
            "declare one for each: `for name in list { package name {} }`"
        }
        ("exec", "shell", Value::List(_)) => "a program and its arguments go in `command`",
        ("exec", "command", Value::String(text)) if needs_shell(text) => "a script goes in `shell`",
        _ => return None,
    })
}

/// Whether splitting a command line at its spaces would change what it means.
pub fn needs_shell(line: &str) -> bool {
    line.contains(['|', '&', ';', '<', '>', '$', '`', '*', '"', '\'', '\n'])
}

/// Whether an attribute takes a program and its arguments as a list.
pub fn takes_command(kind: &str, attribute: &str) -> bool {
    matches!(
        (kind, attribute),
        ("exec", "command" | "unless" | "only_if") | (_, "validate")
    )
}

pub fn ensure(kind: &str, value: &Value) -> Option<&'static str> {
    let Value::String(word) = value else {
        return None;
    };
    Some(match (kind, &**word) {
        (_, "running" | "started") => "write `running = true`",
        (_, "stopped" | "dead") => "write `running = false`",
        (_, "restarted" | "reloaded") => {
            "say what calls for it: `restart_on = […]` or `reload_on = […]`"
        }
        (_, "directory") => "a directory is a kind of its own: `dir \"…\" { … }`",
        (_, "link" | "symlink") => {
            "a symbolic link is a kind of its own: `link \"…\" { target = \"…\" }`"
        }
        (_, "file" | "installed" | "managed" | "touch") => {
            "leave `ensure` out: it is \"present\" by default"
        }
        (_, "removed" | "purged" | "deleted") => "write `ensure = \"absent\"`",
        ("package", _) => "leave `ensure` out, and choose a version with `version = \"…\"`",
        _ => return None,
    })
}

pub fn name(word: &str) -> Option<&'static str> {
    Some(match word {
        "True" | "TRUE" | "yes" | "Yes" => "write `true`",
        "False" | "FALSE" | "no" | "No" => "write `false`",
        "None" | "none" | "nil" | "undef" | "NULL" | "omit" => "write `null`",
        "present" => "put it in quotes: \"present\"",
        "absent" => "put it in quotes: \"absent\"",
        "item" => "a loop names its variable: `for item in list { … }`",
        "inventory_hostname" => "write `host.name`",
        "ansible_host" => "write `host.address`",
        "group_names" => "write `host.groups`",
        "hostvars" => {
            "a host has its data as a field: `groups.web[0].vars.x`, or `hosts[\"name\"].vars.x`"
        }
        "pillar" | "hiera" => "data is in `vars`",
        "ansible_os_family" | "osfamily" => "write `facts.os.family`",
        "ansible_distribution" | "operatingsystem" => "write `facts.os.id`",
        "ansible_hostname" | "hostname" => {
            "write `facts.hostname`, or `host.name` for its name in the inventory"
        }
        "ansible_default_ipv4" | "ipaddress" => "write `facts.default_address`",
        "grains" => "what a host says about itself is in `facts`",
        "title" | "name" => "`name` is defined only inside a state",
        _ if word.starts_with("ansible_") => {
            "facts are in `facts`, and inventory variables in `vars`"
        }
        _ => return None,
    })
}

/// The function that does what `word` does elsewhere.
pub fn function(word: &str) -> Option<&'static str> {
    Some(match word {
        "len" | "size" | "count" => "length",
        "str" | "to_string" | "tostring" | "String" => "string",
        "to_int" | "Integer" => "int",
        "b64encode" | "base64_encode" | "base64encode" => "base64",
        "b64decode" => "base64_decode",
        "downcase" | "lowercase" => "lower",
        "upcase" | "uppercase" => "upper",
        "strip" | "chomp" => "trim",
        "combine" | "deep_merge" => "merge",
        "quote" | "shellquote" => "shell_quote",
        "epp" | "erb" | "templatefile" | "render" => "template",
        "file" | "slurp" => "read",
        "getenv" => "env",
        "uniq" | "distinct" => "unique",
        "match" | "regex_search" | "search" => "matches",
        "versioncmp" | "version_compare" => "version",
        "to_nice_yaml" | "yamlencode" => "to_yaml",
        "to_nice_json" | "jsonencode" => "to_json",
        "Sensitive" => "secret",
        "sprintf" | "printf" => "format",
        "regsubst" | "gsub" | "regexreplace" => "regex_replace",
        "fqdn_rand" => "random",
        "fileglob" | "fileset" => "glob",
        "pw_hash" => "password_hash",
        "cidrsubnet" => "cidr_subnet",
        _ => return None,
    })
}

/// For a function that is syntax here.
pub fn not_a_function(word: &str) -> Option<&'static str> {
    Some(match word {
        "default" | "pick" | "coalesce" | "get" => "write `value ?? default`",
        "defined" | "has_key" => "write `\"key\" in map`, or `map.key ?? default`",
        "lookup" | "hiera" | "pillar" => {
            "data is in `vars`; `read(path)` and `env(name)` give files and variables"
        }
        "map" | "filter" | "select" => "write `[f(x) for x in list if p(x)]`",
        "concat" | "append" => "join lists or strings with `+`",
        "first" => "write `list[0]`",
        "last" => "write `list[-1]`",
        "items" | "dict2items" | "enumerate" => "write `for key, value in …`",
        _ => return None,
    })
}

pub fn type_name(word: &str) -> Option<&'static str> {
    Some(match word.to_lowercase().as_str() {
        "integer" | "number" | "numeric" => "write `Int`",
        "boolean" => "write `Bool`",
        "str" | "text" => "write `String`",
        "array" => "write `List(T)`",
        "hash" | "dict" => "write `Map(T)`",
        "optional" => "write `T?`",
        "variant" => "write `A | B`",
        "sensitive" => "write `Secret`",
        _ => return None,
    })
}
