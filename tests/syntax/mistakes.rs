//! Each mistake gives exactly one error, which points at the place and says what to write instead.

use kst_core::{Palette, SourceMap, render};

/// Every error in `text`, as the user sees it.
pub fn rendered(text: &str) -> Vec<String> {
    crate::syntax::grammar::assert_pest_agrees(text);
    let sources = SourceMap::default();
    let (_, errors) = kst_syntax::parse(&sources.add("site.kst", text.to_owned()));
    errors
        .iter()
        .map(|error| render(error, &sources, Palette::Plain))
        .collect()
}

#[track_caller]
fn sole_error(text: &str) -> String {
    let errors = rendered(&format!("{text}\n"));
    let [error] = errors.as_slice() else {
        panic!("expected one error in\n{text}\n{}", errors.concat())
    };
    assert!(error.contains("help: "), "{error}");
    let with_crlf = rendered(&format!("{text}\n").replace('\n', "\r\n"));
    assert_eq!(with_crlf.concat(), *error, "with CRLF");
    error.clone()
}

macro_rules! mistakes {
    ($($name:ident: $text:expr,)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(stringify!($name), sole_error($text));
            });
        }
    )*};
}

// From Ansible and Salt.
mistakes! {
    playbook: "---\n- hosts: web\n  tasks:\n    - name: Install\n      apt: { name: nginx }\n\n- hosts: db",
    list_as_name: "package [\"a\", \"b\"] {}",
    list_as_name_over_lines: "on web {\n  package [\n    \"a\",\n    \"b\",\n  ] {\n    hold = true\n  }\n}",
    list_in_braces: "package { ['a', 'b']: ensure => installed }",
    several_names: "package \"a\", \"b\" {}",
    reference_with_body: "file[\"/etc/motd\"] { mode = \"0644\" }",
    task_list: "- name: Install nginx\n  apt:\n    name: nginx\n- name: Start it\n  service: name=nginx",
    salt_state: "/etc/motd:\n  file.managed:\n    - mode: 644\n\nnginx:\n  pkg.installed",
    colon_in_attribute: "file \"/etc/motd\" {\n  mode: \"0644\"\n}",
    colon_in_map: "let labels = { \"tier\": \"web\", \"zone\": \"a\" }",
    yaml_block_text: "file \"/etc/motd\" {\n  content: |\n    Welcome.\n    Be good.\n}",
    yaml_list: "cert \"web\" {\n  dns =\n    - \"a\"\n    - \"b\"\n}",
    jinja_value: "file \"/etc/motd\" {\n  owner = {{ user }}\n}",
    jinja_condition: "if {{ enabled }} {\n  dir \"/srv\" {}\n}",
    jinja_statement: "{% for name in names %}\n  user \"x\" {}",
    jinja_set: "{% set port = 80 %}",
    jinja_default: "let port = vars.port | default(80)",
    jinja_filter: "let name = \"${host.name | upper}\"",
    jinja_concatenation: "let name = prefix ~ \"-web\"",
    is_defined: "if vars.port is defined {\n}",
    include_statement: "include common.kst",
}

// From Puppet.
mistakes! {
    fat_arrow: "file \"/etc/motd\" {\n  mode => '0644',\n}",
    title_in_braces: "file { '/etc/motd':\n  ensure => present,\n  mode   => '0644',\n}",
    chained_references: "Package['nginx'] -> Service['nginx']",
    lone_reference: "File['/etc/motd']",
    chained_resources: "package \"nginx\" {} ->\nservice \"nginx\" {}",
    dollar_binding: "$port = 80",
    dollar_value: "file \"/etc/motd\" {\n  owner = $user\n}",
    puppet_class: "class nginx (\n  $port = 80,\n) {\n  package { 'nginx': }\n}",
    puppet_parameter: "state web(\n  Integer $port = 80,\n) {}",
    puppet_type: "state web(names: Array[String]) {}",
    selector: "let name = facts.os.family ? { 'debian' => 'apache2' }",
    case_statement: "case facts.os.family {\n  'debian': { }\n}",
    unless_statement: "unless vars.minimal {\n  package \"vim\" {}\n}",
}

// From HCL.
mistakes! {
    resource_keyword: "resource \"file\" \"/etc/motd\" {\n  mode = \"0644\"\n}",
    locals_block: "locals {\n  port = 80\n}",
    nested_block: "service \"web\" {\n  ready {\n    port = 80\n  }\n}",
    heredoc: "file \"/etc/motd\" {\n  content = <<EOF\nWelcome }\nBe good.\nEOF\n}",
    ternary: "let mode = private ? \"0600\" : \"0644\"",
    for_first: "let names = [for h in hosts : h.name]",
    slash_comment: "// Don't edit.\nlet port = 80",
    slash_comment_after_value: "let port = 80 // the default",
    block_comment: "/* The web\nservers. */\nlet port = 80",
    bare_interpolation: "let path = ${root}",
}

// From Python, the shell and elsewhere.
mistakes! {
    word_and: "if a and b {\n  dir \"/srv\" {}\n}",
    word_or: "let ok = a or b",
    word_not: "if not vars.minimal {\n}",
    not_in: "if \"web\" not in host.groups {\n}",
    elif: "if a {\n} elif b {\n} else {\n}",
    python_block: "for name in names:\n  user name {}",
    python_conditional: "let mode = \"0600\" if private else \"0644\"",
    python_function: "def site(name):\n  return name",
    from_import: "from web import site",
    format_string: "let url = f\"http://{name}\"",
    method_call: "let parts = host.name.split(\".\")",
    map_items: "for k, v in vars.users.items() {\n}",
    named_argument: "let text = join(names, separator = \",\")",
    slice: "let rest = names[1:]",
    dotted_range: "for i in 0..3 {\n}",
    call_statement: "package(\"nginx\")",
    missing_let: "port = 80",
    other_let: "const port = 80",
    typed_let: "let port: Int = 80",
    mutation: "names += [\"b\"]",
    semicolon: "let port = 80;",
    semicolon_between_attributes: "file \"/x\" { owner = \"a\"; group = \"b\" }",
    command_substitution: "let name = $(hostname)",
    shell_default: "exec \"x\" {\n  shell = \"cd ${DIR:-/tmp}\"\n}",
    line_continuation: "let ok = a \\\n  && b",
    leading_operator: "let ok = a\n  && b",
    single_equals: "if host.name = \"web1\" {\n}",
    triple_equals: "let same = a === b",
    chained_comparison: "assert 0 < port < 65536, \"bad port\"",
}

// Strings and numbers.
mistakes! {
    smart_quotes: "file \"/etc/motd\" {\n  content = “Welcome”\n}",
    non_breaking_space: "let port =\u{a0}80",
    unquoted_path: "link \"/usr/bin/vi\" {\n  target = /usr/bin/vim\n}",
    unquoted_name: "file /etc/motd {\n  mode = \"0644\"\n}",
    unquoted_url: "let url = https://example.com/a.tar.gz",
    unquoted_text: "file \"/etc/motd\" {\n  content = Hello world\n}",
    unquoted_address: "let address = 10.0.0.1",
    unquoted_import: "import std/k8s",
    float: "let version = 1.10",
    size: "let memory = 512Mi",
    duration_unit: "cert \"web\" {\n  lifetime = 2y\n}",
    compound_duration: "let wait = 1h30m",
    octal: "file \"/x\" {\n  mode = 0o644\n}",
    huge_number: "let big = 99999999999999999999",
    unterminated_string: "file \"/etc/motd\" {\n  content = \"Welcome\n  mode = \"0644\"\n}",
    unterminated_name: "if a {\n  file \"/etc/motd {\n    mode = \"0644\"\n  }\n}",
    unterminated_long_string: "file \"/etc/motd\" {\n  content = \"\"\"\n    Welcome\n}",
    string_over_lines: "file \"/etc/motd\" {\n  content = \"Welcome.\nBe good.\"\n}",
    quote_in_string: "let text = \"say \"hi\" now\"",
    apostrophe: "let text = 'it's here'",
    bad_escape: "let pattern = \"^\\d+$\"",
    bad_unicode_escape: "let text = \"caf\\u00e9\"",
    unclosed_interpolation: "let path = \"${root/etc\"",
    empty_interpolation: "let path = \"${}/etc\"",
    computed_import: "import \"${facts.os.id}.kst\"",
}

// Brackets, and things left out.
mistakes! {
    unclosed_resource: "file \"/a\" {\n  mode = \"0644\"\n\nfile \"/b\" {\n  mode = \"0600\"\n}",
    unclosed_last_resource_in_block: "on web {\n  file \"/a\" {\n    mode = \"0644\"\n}\n\ndir \"/b\" {}",
    unclosed_inner_block: "on web {\n  if a {\n    dir \"/a\" {}\n\n  dir \"/b\" {}\n}\n\ndir \"/c\" {}",
    unclosed_map: "exec \"x\" {\n  env = {\n    A = \"1\"\n  cwd = \"/\"\n}\n\ndir \"/b\" {}",
    unclosed_at_end: "on web {\n  dir \"/a\" {}",
    extra_brace: "on web {\n  dir \"/a\" {\n  }\n  }\n  dir \"/b\" {}\n}",
    brace_too_early: "file \"/a\" {\n  mode = \"0644\" }\n  owner = \"root\"\n  group = \"root\"\n}",
    missing_open_brace: "file \"/a\"\n  mode = \"0644\"\n}",
    missing_body: "package \"nginx\"\nservice \"nginx\" {}",
    missing_resource_name: "file {\n  path = \"/a\"\n}",
    if_inside_resource: "file \"/a\" {\n  if private {\n    mode = \"0600\"\n  }\n  owner = \"root\"\n}",
    unclosed_list: "cert \"web\" {\n  dns = [\"a\", \"b\"\n  ips = [\"10.0.0.1\"]\n}",
    mismatched_bracket: "let names = [\"a\", \"b\")",
    missing_comma: "let names = [\n  \"a\"\n  \"b\"\n]",
    double_comma: "let names = [\"a\",, \"b\"]",
    two_attributes_on_a_line: "file \"/a\" { owner = \"root\" group = \"root\" }",
    missing_equals: "file \"/a\" {\n  mode \"0644\"\n}",
    missing_value: "file \"/a\" {\n  mode =\n  owner = \"root\"\n}",
    missing_else: "let mode = if private { \"0600\" }",
    missing_message: "assert port > 0",
    missing_parameter_type: "state web(port = 80, name: String) {}",
    misspelt_keyword: "lte port = 80",
    keyword_as_name: "let in = 1",
    dashed_binding: "let api-port = 6443",
    dashed_attribute: "cert \"web\" {\n  common-name = \"web\"\n}",
    dotted_key: "let labels = { app.kubernetes.io/name = \"web\" }",
    quoted_attribute: "file \"/a\" {\n  \"mode\" = \"0644\"\n}",
    numeric_field: "let first = groups.web.0",
}
