//! Whole templates, byte for byte.

use kst_testkit::Project;

use super::judge;

const TEMPLATES: &[&str] = &[
    "# {{ ansible_managed }}\n{% for user in users %}\n  {{ loop.index }} {{ user.name }}{% if not loop.last %},{% endif %}\n\n{% endfor %}\n\n",
    "#jinja2: lstrip_blocks: True, trim_blocks: False\n  {% if true %}\n  a\n  {% endif %}\n{#- gone -#}  b",
    "#jinja2:variable_start_string:'[%', variable_end_string:'%]'\n[% port %] {{ port }}\n",
    "\u{feff}a\r\n{% if port %}\r\nb\r\n{% endif %}\r\n",
    "{{ users }} {{ none }}|{{ true }} {{ 1.0 }} {{ (1, 'a') }} {{ \"it's\" }} {{ [\"it's\", '\\n'] }} {{ 1e20 }}\n",
    "{{ users }}\n",
    "{{ nothing | default(none) }}",
    "{% macro line(key, value='-') %}{{ key }}={{ value }};{% endmacro %}{{ line('a') }}{{ line('b', value=port) }}\n\
     {% macro wrap() %}<{{ caller() }}>{% endmacro %}{% call wrap() %}in{% endcall %}\n",
    "{% extends 'parts/base.j2' %}{% block body %}own {{ super() }}{% endblock %}",
    "{% from 'parts/macros.j2' import twice %}{{ twice(port) }}\n{% for port in [1] %}{% include 'parts/port.j2' %}{% endfor %}{% include 'no' ignore missing %}\n",
    "{% set all = [] %}{% set seen = {} %}{% for user in users %}{{ all.append(user.name) }}{% set _ = seen.update({user.name: 1}) %}{% endfor %}\n{{ all }} {{ seen }}\n",
    "{% set n = namespace(sum=0) %}{% for i in range(4) if i is odd %}{% set n.sum = n.sum + i %}{% else %}no{% endfor %}{{ n.sum }}\n\
     {% set text %} a {% endset %}{% filter upper %}{{ text }}{% endfilter %}{% raw %}{{ raw }}{% endraw %}\n",
    "{{ lookup('file', 'note') }} {{ lookup('env', 'LC_ALL') }} {{ lookup('template', 'parts/port.j2') }}{{ lookup('vars', 'po' ~ 'rt') }}\n\
     {{ lookup('first_found', ['none', 'files/note']) | basename }} {{ query('fileglob', 'n*') | map('basename') | list }}\n",
    "{% for name in groups.web %}{{ name }}:{{ hostvars[name].url }} {{ hostvars[name].group_names }}\n{% endfor %}{{ inventory_hostname_short }}\n",
    "{{ ansible_os_family }} {{ ansible_facts.distribution }} {{ ansible_distribution_version }} {{ ansible_facts['distribution_release'] }} \
     {{ ansible_distribution_major_version | int + 1 }} {{ ansible_architecture }} {{ ansible_kernel }} {{ ansible_hostname }} {{ ansible_nodename }} \
     {{ ansible_processor_vcpus }} {{ ansible_memtotal_mb }} {{ ansible_user_id }} {{ ansible_user_uid }} {{ ansible_pkg_mgr }} {{ ansible_fips }} \
     {{ ansible_processor_count }} {{ ansible_processor_cores }} {{ ansible_processor_threads_per_core }} {{ ansible_swaptotal_mb }} {{ ansible_python.version.major }}\n",
];

#[test]
#[ignore = "needs the lab: run tests/run"]
fn they_render_as_in_ansible() {
    let project = Project::new().with_env("LC_ALL", "C.UTF-8");
    let (root, count) = (project.root().display().to_string(), TEMPLATES.len());
    for (number, text) in TEMPLATES.iter().enumerate() {
        project.file(&format!("templates/{number}.j2"), text);
    }
    project
        .file("templates/parts/base.j2", "top\n{% block body %}base{% endblock %}\nend\n")
        .file("templates/parts/macros.j2", "{% macro twice(x) -%}\n{{ x * 2 }}\n{%- endmacro %}")
        .file("templates/parts/port.j2", "port {{ port }}\n")
        .file("files/note", "a note\n")
        .file("inventory.ini", "[web]\none.example ansible_connection=local\ntwo\n[db]\ntwo port=5\n")
        .file("group_vars/all.yml", "port: 80\nurl: 'http://{{ inventory_hostname }}:{{ port }}'\nusers: [{name: ann, admin: yes}, {name: bob, uid: 0o7}]\n")
        .file("kst.toml", "[data]\nrules = \"ansible\"\n")
        .file(
            "play.yml",
            format!(
                "- hosts: one.example\n  gather_subset: [min, hardware]\n  tasks:\n  - template: {{src: '{{{{ item }}}}.j2', dest: '{root}/theirs.{{{{ item }}}}'}}\n    loop: '{{{{ range({count}) | list }}}}'\n"
            ),
        )
        .states(format!(r#"for it in range(0, {count}) {{ file "{root}/ours.${{it}}" {{ content = jinja("templates/${{it}}.j2") }} }}"#));
    judge::play(
        &project,
        None,
        &[
            "-i",
            "inventory.ini",
            "play.yml",
            "-e",
            "ansible_pipelining=true",
        ],
    );
    project.converge("one.example").ok();
    for (number, text) in TEMPLATES.iter().enumerate() {
        let theirs = project.sh(&format!("cat theirs.{number}"));
        // A byte order mark belongs to the file, not to its text.
        assert_eq!(
            project.sh(&format!("cat ours.{number}")),
            theirs.trim_start_matches('\u{feff}'),
            "{text}"
        );
    }
}
