//! Tera templates.

use kst_testkit::assert_has;

use crate::language::site::{Site, probe, probed};

const DATA: &str = "port: 80\nversion: 1.10\nnothing: null\nbad: '{{ jinja | filter }}'\nmap: {z: 1, a: 2, m: 3}\n";

fn rendering(template: &str) -> Site {
    probe("template('t.xml', { text = '<a> {{ b }}', list = [1, 2], key = secret('s'), master = groups.masters[0] })")
        .file("t.xml", template)
        .vars(DATA)
}

#[test]
fn templates_render() {
    for (template, expected) in [
        ("{{ text }}\n", "<a> {{ b }}\n"),
        ("\u{feff}a\r\n{{ vars.port + 1 }}\r\n", "a\n81\n"),
        ("{{ vars.version }} {{ vars['port'] }}", "1.10 80"),
        (
            "{{ [vars.version, '1.10'] | to_json }} {{ vars.version | base64 }}",
            "[1.10,\"1.10\"] MS4xMA==",
        ),
        (
            "{% for k, v in vars.map %}{{ k }}{{ v }}{% endfor %}",
            "z1a2m3",
        ),
        (
            "{% for x in list -%}\n  {{- x -}}\n{% if not loop.last %},{% endif %}{%- endfor %}",
            "1,2",
        ),
        ("{% for x in [] %}x{% else %}none{% endfor %}", "none"),
        (
            "{{ host }} {{ host.address }} {{ master.vars.port }} {{ facts.os.id }}",
            "m1 10.0.0.1 80 debian",
        ),
        (
            "{% for h in groups.workers %}{{ h }}={{ h.vars.zone }}/{{ h.facts.cpus }} {% endfor %}",
            "w1=a/4 w2=b/4 ",
        ),
        (
            "{% set h = host %}{{ h.vars.port }} {{ hosts | length }}",
            "80 3",
        ),
        (
            "{{ groups.workers | join(sep=',') }} {{ list | join(sep='+') }}",
            "w1,w2 1+2",
        ),
        (
            "{% if extra is defined %}{{ extra }}{% endif %}{{ vars.no | default(value='d') }}",
            "d",
        ),
        (
            "{% if vars.no is defined and vars.no > 1 %}x{% elif vars.nothing %}y{% else %}z{% endif %}",
            "z",
        ),
        (
            "{% if 'masters' in host.groups and list[0] == 1 and list | length > 1 %}yes{% endif %}",
            "yes",
        ),
        (
            "{# {{ nope }} #}{% raw %}{{ nope }}{% endraw %}{{ '}}' }}",
            "{{ nope }}}}",
        ),
        (
            "{{ 'a b' | shell_quote }} {{ 'a' | base64 }} {{ vars.map | to_yaml }}",
            "'a b' YQ== z: 1\na: 2\nm: 3\n",
        ),
        (
            "{{ [x * 2 for x in list] | last }} {{ 'a' if list else 'b' }}",
            "4 a",
        ),
        (
            "{{ [x for x in [y + 1 for y in list if y in [1]] if x > 1] | join }}",
            "2",
        ),
        (
            "{% if [k for k, v in vars.map if v > 2] == ['m'] %}yes{% endif %}",
            "yes",
        ),
    ] {
        assert_eq!(probed(&rendering(template)), expected.into(), "{template}");
    }
}

#[test]
fn what_tera_would_pass_over_is_an_error_in_the_template() {
    for (template, complaint) in [
        ("{% if txet %}x{% endif %}", "did you mean `text`?"),
        ("{% if false %}{{ nope }}{% endif %}", "unknown name `nope`"),
        (
            "{% if not vars.prot %}x{% endif %}",
            "`vars.prot` is not defined",
        ),
        (
            "{% for h in hosts %}{% if h.nmae == 'a' %}x{% endif %}{% endfor %}",
            "`h.nmae` is not defined",
        ),
        ("{{ vars.prot }}", "`vars.prot` is not defined"),
        ("{{ vars.nothing }}", "`vars.nothing` is null"),
        ("{{ list[0] }} {{ text + 1 }}", "t.xml:2:18"),
        ("{{ text | b64encode }}", "did you mean `base64`?"),
        ("{% if text %}", "invalid template"),
        ("{% include 'gone' %}", "cannot read gone"),
    ] {
        assert_has(
            &rendering(&format!("é\r\n{template}")).error(),
            &[complaint, "t.xml:2", "site.kst:2"],
        );
    }
    assert_has(&rendering("{{ vars.bad }}").error(), &["all.yml:4"]);
}

#[test]
fn a_map_with_the_keys_of_a_host_is_no_host() {
    let site = probe("template('t', { peer = { name = 'a', address = 'b', groups = 'c' } })");
    assert_eq!(
        probed(&site.file("t", "{{ peer | to_yaml }}")),
        "name: a\naddress: b\ngroups: c\n".into()
    );
}

#[test]
fn a_template_is_secret_only_if_it_reads_a_secret() {
    assert!(probed(&rendering("{% if key %}x{% endif %}")).is_secret());
    let passing = |template| {
        probed(
            &probe("template('t', { db = { user = 'u', password = secret('p') } })")
                .file("t", template),
        )
    };
    assert!(!passing("{{ db.user }}").is_secret());
    assert!(passing("{{ db.password }}").is_secret() && passing("{{ db | to_json }}").is_secret());
}

#[test]
fn a_template_wants_only_the_facts_that_it_reads() {
    let wanted = |template| rendering(template).with_facts_of(&[]).ok().facts_wanted;
    assert_eq!(
        wanted("facts {{ host.name }} {{ groups.workers | length }}"),
        [""; 0]
    );
    assert_eq!(
        wanted("{{ host.facts.arch }} {{ groups.workers | length }}"),
        ["m1"]
    );
    assert_eq!(
        wanted("{% for h in groups.workers %}{{ h.facts.arch }}{% endfor %}"),
        ["w1", "w2"]
    );
}

#[test]
fn templates_include_and_extend_their_neighbours() {
    let site = probe("template('t/page', { n = 1 })")
        .file(
            "t/page",
            "{% extends 'base' %}{% block b %}{% for x in [n] %}{% include 'parts/x' %}{% endfor %}{% endblock %}",
        )
        .file("t/base", "<{% block b %}{% endblock %}>")
        .file("t/parts/x", "{{ x }}{{ host.name }}");
    assert_eq!(probed(&site), "<1m1>".into());
    assert_has(
        &probe("template('t')")
            .file("t", "{% include 't' %}")
            .error(),
        &["invalid template"],
    );
}

#[test]
fn a_template_that_no_host_renders_is_checked() {
    let site = Site::new(
        "if false { file '/a' { content = template('t', { a = 1 }) + template('gone') } }",
    )
    .file("t", "{{ b }}");
    assert_eq!(site.load().diagnostics.len(), 2);
}

#[test]
fn no_part_of_a_template_makes_the_scanner_panic() {
    let whole = "é{#é#}{%- raw -%}{{é{% endraw %}{{- a?.b[\"é\\\"\"] | f(x=`é`) -}}{% for k, v in é %}{% set x = é %}{% if é.é %}";
    for (cut, _) in whole.char_indices().skip(1) {
        let run = rendering(&whole[..cut]).run();
        assert_eq!(
            run.errors().is_empty(),
            !run.catalog.instances[0].outputs["value"].holds_unknown()
        );
    }
}
