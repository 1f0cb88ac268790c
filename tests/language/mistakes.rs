//! What a newcomer writes that parses but is wrong. Each gives one message, which points at the place and says how
//! to fix it.

use crate::language::site::Site;

fn sole_message(states: &str) -> String {
    let run = Site::new(states)
        .vars("port: 8080\nenabled: 'yes'\nusers: {ann: 1, bob: 2}\nproxy: null\n")
        .file("web.kst", "state site(port: Port = 80) {}\n")
        .file("loop.kst", "import \"site.kst\"\n")
        .file("motd.tera", "Welcome to {{ inventory_hostname }}\n")
        .file("app.tera", "port = {{ vars.prot }}\n")
        .run();
    let [only] = run.diagnostics.as_slice() else {
        panic!("not one message:\n{}", run.output)
    };
    assert!(
        !only.labels.is_empty() && (only.help.is_some() || only.message.starts_with("assertion")),
        "{}",
        run.output
    );
    run.output
}

macro_rules! mistakes {
    ($($name:ident: $states:expr,)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(stringify!($name), sole_message($states));
            });
        }
    )*};
}

mistakes! {
    kind_misspelt: r#"fiel "/etc/motd" { content = "hi" }"#,
    kind_directory: r#"directory "/srv" {}"#,
    kind_template: r#"template "/etc/motd" { src = "motd.tera" }"#,
    kind_apt: r#"apt "nginx" { state = present }"#,
    kind_salt_function: r#"file.managed "/etc/motd" {}"#,
    kind_without_its_import: r#"web.site "shop" {}"#,
    kind_without_its_alias: "import \"web.kst\" as web\nsite \"shop\" {}",
    kind_in_a_reference: r#"dir "/a" { requires = [File["/b"]] }"#,
    attribute_misspelt: r#"file "/a" { contnet = "hi" }"#,
    attribute_state: r#"dir "/a" { state = "absent" }"#,
    attribute_state_of_a_service: r#"service "nginx" { state = "started" }"#,
    attribute_subscribe: r#"service "nginx" { subscribe = [file["/a"]] }"#,
    attribute_src: r#"file "/a" { src = "files/a" }"#,
    attribute_dest: r#"file "/a" { dest = "/etc/a" }"#,
    attribute_notify: r#"file "/a" { notify = "restart nginx" }"#,
    attribute_require: r#"file "/a" { require = [dir["/b"]] }"#,
    attribute_user: r#"file "/a" { user = "root" }"#,
    attribute_with_items: r#"dir "/a" { with_items = ["a", "b"] }"#,
    attribute_twice: "dir \"/a\" {\n  mode = \"0755\"\n  mode = \"0700\"\n}",
    attribute_missing: r#"link "/a" {}"#,
    attributes_exclusive: r#"file "/a" { content = "hi", source = "files/a" }"#,
    mode_as_int: r#"file "/a" { mode = 644 }"#,
    mode_as_octal_int: r#"dir "/a" { mode = 0755 }"#,
    mode_as_ls_prints_it: r#"file "/a" { mode = "rw-r--r--" }"#,
    ensure_running: r#"service "nginx" { ensure = "running" }"#,
    ensure_directory: r#"file "/a" { ensure = "directory" }"#,
    ensure_unquoted: r#"file "/a" { ensure = absent }"#,
    bool_capitalised: r#"dir "/a" { recurse = True }"#,
    bool_as_string: r#"dir "/a" { recurse = "yes" }"#,
    when_as_string: r#"dir "/a" { when = "vars.port > 80" }"#,
    duration_without_unit: r#"dir "/a" { timeout = 30 }"#,
    int_for_a_string: r#"file "/a" { content = vars.port }"#,
    string_for_a_list: r#"cert "a" { cert = "/a", key = "/b", dns = "a.example" }"#,
    enum_misspelt: r#"cert "a" { cert = "/a", key = "/b", usage = ["client", "sever"] }"#,
    path_relative: r#"file "etc/motd" {}"#,
    path_with_tilde: r#"file "~/.profile" {}"#,
    word_unquoted: r#"dir "/a" { owner = root }"#,
    word_with_dash_unquoted: r#"dir "/a" { owner = www-data }"#,
    jinja_in_a_string: r#"file "/a" { content = "port={{ port }}" }"#,
    jinja_in_a_name: "for user in [\"ann\"] {\n  dir \"/home/{{ user }}\" {}\n}",
    shell_variable: r#"file "/a" { content = "PATH=${HOME}/bin" }"#,
    binding_misspelt: "let prefix = \"/opt\"\ndir \"${prefx}/a\" {}",
    binding_reassigned: "let port = 80\nlet port = 443\ndir \"/${port}\" {}",
    binding_from_a_branch: "if vars.port == 80 {\n  let scheme = \"http\"\n}\ndir \"/${scheme}\" {}",
    binding_of_itself: "let list = list + [1]",
    binding_unused: "let port = 80\ndir \"/a\" {}",
    binding_named_like_a_kind: "let dir = [\"/a\"]\nfile \"/b\" { content = dir[0] }",
    ansible_fact: r#"if ansible_os_family == "Debian" {}"#,
    fact_misspelt: r#"if facts.os.famly == "debian" {}"#,
    fact_compared_with_int: r#"if facts.os.version >= 12 {}"#,
    fact_never_equal: r#"if facts.os.version == 12 {}"#,
    host_variable_as_field: r#"dir "/${host.zone}" {}"#,
    variable_misspelt: r#"dir "/${vars.prot}" {}"#,
    group_with_dash: "on groups.kube-control-plane {}",
    group_misspelt: "on groups.worker {}",
    host_misspelt: r#"on "wrokers" {}"#,
    field_of_a_group: r#"file "/a" { content = groups.masters.address }"#,
    string_as_condition: "if vars.enabled {}",
    list_in_a_string: r#"file "/a" { content = "${groups.workers}" }"#,
    null_in_a_string: r#"file "/a" { content = "proxy=${vars.proxy}" }"#,
    string_plus_int: r#"file "/a" { content = "port=" + 80 }"#,
    loop_over_a_map: "for user in vars.users {}",
    loop_over_an_int: "for n in 3 {}",
    function_of_another_tool: r#"file "/a" { content = b64encode("a") }"#,
    function_default: r#"file "/a" { content = default(vars.proxy, "none") }"#,
    function_arguments_swapped: r#"file "/a" { content = join(",", ["a", "b"]) }"#,
    function_argument_missing: "for n in range(3) {}",
    function_as_method: "if groups.workers.length > 1 {}",
    reference_as_string: r#"dir "/a" { requires = ["/b"] }"#,
    reference_without_list: r#"dir "/a" { requires = dir["/b"] }"#,
    command_in_one_word: r#"exec "a" { command = ["apt-get update"], always = true }"#,
    guard_in_one_word: r#"exec "a" { command = ["/opt/My App/run"], unless = ["/bin/test -f /${vars.port}"] }"#,
    command_as_script: r#"exec "a" { command = "make && make install", always = true }"#,
    shell_as_list: r#"exec "a" { shell = ["make", "install"], always = true }"#,
    packages_in_one_resource: r#"package "tools" { package = ["git", "curl"] }"#,
    reference_in_parentheses: r#"dir "/a" { requires = [dir("/b")] }"#,
    reference_of_wrong_kind: r#"cert "a" { cert = "/a", key = "/b", ca = "kubernetes" }"#,
    field_misspelt: r#"file "/a" { content = ca["k"].pme }"#,
    later_value_in_if: r#"if query["nodes"].count > 0 {}"#,
    secret_in_a_name: r#"dir "/home/${secret("hunter2")}" {}"#,
    declared_twice: "dir \"/a\" { mode = \"0755\" }\ndir \"/a/\" { mode = \"0700\" }",
    state_with_fixed_name: "state user_home(owner: String) {\n  dir \"/home\" { owner = owner }\n}\nuser_home \"a\" { owner = \"ann\" }\nuser_home \"b\" { owner = \"bob\" }",
    state_argument_wrong: "import \"web.kst\" as web\nweb.site \"shop\" { port = \"80\" }",
    state_argument_missing: "state app(\n  ## Where it listens.\n  port: Port,\n) {}\napp \"a\" {}",
    state_record_field_misspelt: "state app(db: { host: String, port: Port = 5432 }) {}\napp \"a\" { db = { host = \"db\", prot = 1 } }",
    state_parameter_called_name: "state app(name: String) {}",
    state_default_null: "state app(owner: String = null) {}",
    state_recursive: "state a() { b \"x\" {} }\nstate b() { a \"x\" {} }\na \"x\" {}",
    state_assertion_nested: "state inner(n: Int) {\n  assert n % 2 == 1, \"etcd needs an odd number of members\"\n}\nstate outer() { inner \"etcd\" { n = length(groups.workers) } }\nouter \"main\" {}",
    state_output_unknown: "state app() {}\napp \"a\" {}\ndir \"/${app[\"a\"].home}\" {}",
    type_of_another_tool: "state app(workers: Integer) {}",
    type_without_item_type: "state app(names: List) {}",
    import_without_extension: "import \"web\"",
    import_cycle: "import \"loop.kst\"",
    import_inside_on: "on groups.workers {\n  import \"web.kst\"\n}",
    template_misspelt: r#"file "/a" { content = template("mtod.tera") }"#,
    template_with_ansible_name: r#"file "/a" { content = template("motd.tera") }"#,
    template_variable_misspelt: r#"file "/a" { content = template("app.tera") }"#,
}
