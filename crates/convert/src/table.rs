//! Which resource stands for each of Ansible's modules, and which attribute for each argument.

/// What becomes of an argument's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// A name or a path.
    Name,
    Any,
    Text,
    /// Text, in which a list or a map is JSON.
    Content,
    Flag,
    Int,
    List,
    Mode,
    /// `present` or `absent`.
    Ensure,
    /// Whether a `state` is `started`.
    Running,
    /// A regular expression of Python's.
    Pattern,
    /// A command, as a list.
    Words,
    /// A file in `files`.
    Source,
    /// The text of a template in `templates`.
    Template,
}

pub struct Row {
    /// Separated by spaces. One with a dot is a case of a module, which `modules` has told from the others.
    pub modules: &'static str,
    pub kind: &'static str,
    /// Each is `NAME|ALIAS:attribute/conversion`, of which only the first name is required. The attribute `@` is the
    /// resource's name, and `-` marks an argument that changes nothing about the host's state.
    arguments: &'static str,
}

pub struct Argument {
    pub attribute: &'static str,
    pub conversion: Conversion,
}

const fn row(modules: &'static str, kind: &'static str, arguments: &'static str) -> Row {
    Row {
        modules,
        kind,
        arguments,
    }
}

/// An argument that starts with `+` stands for one of these lists.
const SHARED: [(&str, &str); 5] = [
    ("+owner", "owner group mode/mode"),
    ("+write", "validate/words backup|unsafe_writes:-"),
    (
        "+edit",
        "path|dest|destfile|name create/flag state:ensure/ensure",
    ),
    (
        "+login",
        "login_user|login_password|login_unix_socket|config_file|check_implicit_admin|connect_timeout:- login_host|host_name:login_host",
    ),
    (
        "+postgres",
        "login_user|login|login_password|login_unix_socket|unix_socket|ssl_mode|trust_input:- login_host|host:login_host port|login_port:port/int",
    ),
];

const ROWS: &[Row] = &[
    row(
        "template",
        "file",
        "dest:@ src:content/template follow/flag +owner +write force:replace/flag setype:selinux",
    ),
    row(
        "copy.content",
        "file",
        "dest:@ content/content follow/flag +owner +write force:replace/flag setype:selinux",
    ),
    row(
        "copy.file",
        "file",
        "dest:@ src:source/source follow/flag +owner +write force:replace/flag setype:selinux decrypt/flag",
    ),
    row(
        "copy",
        "ansible.copy",
        "dest src:source/source contents/flag follow/flag +owner +write force/flag directory_mode/mode",
    ),
    row(
        "copy.remote",
        "ansible.remote_copy",
        "dest src:source +owner force/flag backup|remote_src:-",
    ),
    row(
        "file.directory",
        "dir",
        "path|dest|name:@ +owner parents/flag recurse/flag setype:selinux state|force|follow:-",
    ),
    row(
        "file.link",
        "link",
        "path|dest|name:@ src:target force/flag state|follow:-",
    ),
    row(
        "file.absent",
        "ansible.absent",
        "path|dest|name state|force|follow|owner|group|mode|src|recurse:-",
    ),
    row(
        "file.permissions",
        "ansible.permissions",
        "path|dest|name +owner create/flag state|modification_time|access_time|follow:-",
    ),
    row(
        "file",
        "ansible.path",
        "path|dest|name state src:target +owner recurse/flag force/flag follow:-",
    ),
    row(
        "lineinfile",
        "line",
        "+edit +write line|value:line/text regexp|regex:match/pattern insertafter:after/pattern insertbefore:above/pattern",
    ),
    row(
        "blockinfile",
        "ansible.blockinfile",
        "path|dest|destfile|name create/flag state +write block|content:content/text marker/text insertafter:after/pattern insertbefore:above/pattern",
    ),
    row(
        "replace",
        "ansible.replace_text",
        "path|dest|destfile|name +write regexp:match/pattern replace:with/text",
    ),
    row(
        "ini_file",
        "ansible.ini_file",
        "path|dest create/flag state section/text option/text value/text allow_no_value/flag no_extra_spaces|backup:-",
    ),
    row(
        "get_url",
        "ansible.get_url",
        "url dest checksum +owner force/flag backup|timeout|tmp_dest:-",
    ),
    row(
        "unarchive",
        "ansible.unarchive",
        "src dest remote_src/flag creates owner group extra_opts/list local/source",
    ),
    row(
        "stat",
        "probe",
        "path|dest|name get_checksum|get_md5|get_mime|get_attributes|checksum_algorithm:-",
    ),
    row(
        "stat.follow",
        "ansible.follow_stat",
        "path|dest|name follow|get_checksum|get_md5|get_mime|get_attributes:-",
    ),
    row("slurp", "ansible.slurp", "src|path:path"),
    row(
        "find",
        "ansible.find_paths",
        "paths|path|name:paths/list patterns|pattern:patterns/list excludes|exclude:excludes/list file_type recurse/flag hidden/flag contains/text",
    ),
    row(
        "package apt yum dnf dnf5 zypper apk pacman pkgng openbsd_pkg pkg5",
        "ansible.packages",
        "name|pkg|package:names/list state purge/flag deb default_release policy_rc_d/int install_recommends|install-recommends:install_recommends/flag \
         enablerepo/list disablerepo/list exclude/list upgrade:upgrades/text autoremove/flag \
         update_cache|update-cache|cache_valid_time|lock_timeout|force_apt_get|update_cache_retries|autoclean|allow_downgrade:-",
    ),
    row(
        "pip",
        "ansible.pip",
        "name:names/list version/text state virtualenv virtualenv_command|virtualenv_python:-",
    ),
    row(
        "apt_repository",
        "ansible.apt_repository",
        "repo/text filename state update_cache|mode:-",
    ),
    row(
        "apt_key",
        "ansible.apt_key",
        "id/text url keyserver keyring data/text state",
    ),
    row(
        "deb822_repository",
        "ansible.deb822_repository",
        "name:id types/list uris/list suites/list components/list architectures/list signed_by/text trusted/flag enabled/flag state",
    ),
    row(
        "dpkg_selections",
        "ansible.dpkg_selections",
        "name:package selection",
    ),
    row(
        "ufw",
        "ansible.ufw",
        "state default|policy:policy direction rule port|to_port:port proto|protocol:proto from_ip|from|src:from name|app:app comment/text delete/flag",
    ),
    row(
        "firewalld",
        "ansible.firewalld",
        "service port zone permanent/flag immediate/flag state",
    ),
    row(
        "uri",
        "ansible.uri",
        "url status_code/list method return_content|timeout:-",
    ),
    row("pause", "ansible.pause", "seconds/int minutes/int"),
    row("rpm_key", "ansible.rpm_key", "key state"),
    row(
        "yum_repository",
        "ansible.yum_repository",
        "name:id file description/text baseurl/list mirrorlist metalink gpgkey/list gpgcheck/flag repo_gpgcheck/flag enabled/flag state",
    ),
    row(
        "zypper_repository",
        "ansible.zypper_repository",
        "name:id repo state disable_gpg_check/flag auto_import_keys/flag autorefresh:-",
    ),
    row(
        "debconf",
        "ansible.debconf_answer",
        "name|pkg:package question|selection|setting:question value|answer:value/text vtype:type",
    ),
    row(
        "git",
        "git",
        "dest:@ repo|name:url version:revision force/flag recursive:submodules/flag user depth|accept_hostkey|accept_newhostkey|single_branch:-",
    ),
    row(
        "service.alone",
        "service",
        "name|service|unit:@ state:running/running enabled/flag masked/flag daemon_reload|daemon-reload|sleep|no_block|use:-",
    ),
    row(
        "service systemd systemd_service",
        "ansible.unit",
        "name|service|unit:unit state enabled/flag masked/flag daemon_reload|daemon-reload:daemon_reload/flag daemon_reexec/flag sleep|no_block|use:-",
    ),
    row("service_facts", "ansible.service_facts", ""),
    row(
        "package_facts",
        "ansible.package_facts",
        "manager|strategy:-",
    ),
    row(
        "getent",
        "ansible.getent",
        "database key fail_key/flag split:separator",
    ),
    row(
        "group",
        "group",
        "name:@ gid/int system/flag state:ensure/ensure",
    ),
    row(
        "user",
        "ansible.account",
        "name|user:login state uid/int group groups/list append/flag comment/text home shell system/flag password/text password_lock/flag \
         update_password expires/any create_home|createhome:create_home/flag remove/flag force/flag",
    ),
    row(
        "authorized_key",
        "ansible.authorized_keys",
        "user key/text key_options/text exclusive/flag state manage_dir:-",
    ),
    row(
        "openssh_keypair",
        "ansible.openssh_keypair",
        "path type size/int comment/text regenerate state force/flag owner group mode/mode",
    ),
    row(
        "cron",
        "ansible.cron_job",
        "name:title/text job|value:job/text user minute/text hour/text day|dom:day/text month/text weekday|dow:weekday/text special_time cron_file state backup:-",
    ),
    row(
        "sysctl",
        "ansible.kernel_setting",
        "name|key:key value|val:value/any state sysctl_file reload/flag sysctl_set/flag ignoreerrors/flag",
    ),
    row(
        "modprobe",
        "ansible.modprobe",
        "name:module params/text state",
    ),
    row(
        "mount",
        "ansible.mounted",
        "path|name:path src:device fstype opts passno/int state dump|backup:-",
    ),
    row("hostname", "hostname", "name:hostname use:-"),
    row("timezone", "timezone", "name:zone"),
    row("locale_gen", "ansible.locales", "name:names/list state"),
    row(
        "alternatives",
        "alternative",
        "name:@ path link priority/int",
    ),
    row(
        "pamd",
        "ansible.pamd",
        "name:service type control module_path state backup:-",
    ),
    row(
        "pam_limits",
        "ansible.pam_limits",
        "domain/text limit_type limit_item value/text comment/text dest backup:-",
    ),
    row(
        "apache2_module",
        "ansible.apache2_module",
        "name:module state ignore_configcheck:-",
    ),
    row(
        "seport",
        "ansible.seport",
        "ports/list proto setype state reload:-",
    ),
    row(
        "seboolean",
        "ansible.seboolean",
        "name:boolean state:value/flag persistent/flag",
    ),
    row(
        "wait_for",
        "ansible.wait_for",
        "host:address port/int path state timeout:seconds/int delay|sleep|connect_timeout:-",
    ),
    row(
        "reboot",
        "ansible.reboot_now",
        "msg|reboot_timeout|pre_reboot_delay|post_reboot_delay|connect_timeout:-",
    ),
    row(
        "mysql_db",
        "ansible.mysql_db",
        "name|db:database encoding collation state +login",
    ),
    row(
        "mysql_user",
        "ansible.mysql_user",
        "name|user:user host:from password/text encrypted/flag priv/any append_privs/flag update_password tls_requires/any state +login column_case_sensitive:-",
    ),
    row(
        "postgresql_db",
        "ansible.postgresql_db",
        "name|db:database owner encoding lc_collate lc_ctype template state +postgres",
    ),
    row(
        "postgresql_user",
        "ansible.postgresql_user",
        "name|user:role password/text role_attr_flags state +postgres db|login_db|encrypted:-",
    ),
    row(
        "postgresql_privs",
        "ansible.postgresql_privs",
        "roles|role:roles/list db|database|login_db:database privs|priv:privs/list type objs|obj:objs/list schema state +postgres fail_on_role:-",
    ),
    row(
        "postgresql_ext",
        "ansible.postgresql_ext",
        "name|ext:extension db|login_db:database schema state +postgres",
    ),
];

impl Row {
    pub fn of(module: &str) -> Option<&'static Self> {
        ROWS.iter()
            .find(|row| row.modules.split(' ').any(|it| it == module))
    }

    pub fn argument(&self, name: &str) -> Option<Argument> {
        let expanded = self.arguments.split_whitespace().flat_map(|it| {
            SHARED
                .iter()
                .find(|(own, _)| *own == it)
                .map_or(it, |(_, all)| all)
                .split(' ')
        });
        expanded.into_iter().find_map(|entry| {
            let (entry, conversion) = entry.split_once('/').unwrap_or((entry, ""));
            let (names, attribute) = entry
                .split_once(':')
                .unwrap_or((entry, entry.split('|').next()?));
            let conversion = match conversion {
                "any" => Conversion::Any,
                "text" => Conversion::Text,
                "content" => Conversion::Content,
                "flag" => Conversion::Flag,
                "int" => Conversion::Int,
                "list" => Conversion::List,
                "mode" => Conversion::Mode,
                "ensure" => Conversion::Ensure,
                "running" => Conversion::Running,
                "pattern" => Conversion::Pattern,
                "words" => Conversion::Words,
                "source" => Conversion::Source,
                "template" => Conversion::Template,
                _ => Conversion::Name,
            };
            names.split('|').any(|it| it == name).then_some(Argument {
                attribute,
                conversion,
            })
        })
    }
}
