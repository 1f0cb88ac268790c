//! `kst graph`.

mod browser;
mod formats;
mod page;
mod reasons;

use kst_testkit::Project;

/// The states of the manual's page.
const SHOP: &str = r#"state site() {
  dir "/srv/${name}" {}
  file "/srv/${name}/index.html" { content = "Hello" }
}

package "nginx" {}

site "shop" {}

service "nginx" {
  requires  = [package["nginx"]]
  reload_on = [file["/srv/shop/index.html"]]
}
"#;

/// Each as it must be shown. The last has a line break in it.
const NAMES: [&str; 5] = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script> &amp; #35; `a` **b**",
    "\"]; x -> y; \\N \\",
    "end %%{init: {}}%% $$x$$ 日本",
    "one\\ntwo",
];

/// Hosts that cannot be connected to: their ssh stops at a proxy that fails.
fn offline(states: &str) -> Project {
    let project = Project::new();
    project
        .states(states)
        .file("ssh_config", "ProxyCommand false\n")
        .file("inventory.ini", "web1\nweb2\n");
    project.with_args(&["--ssh-config", "ssh_config"])
}

/// Each of [`NAMES`] is that of a use of a state, and of the one resource in it.
fn with_odd_names() -> Project {
    let uses: String = NAMES[..4]
        .iter()
        .map(|name| format!("odd '{name}' {{}}\n"))
        .collect();
    let state = r#"state odd() { exec name { command = ["true"], always = true } }"#;
    offline(&format!(
        "{state}\n{uses}odd \"one\\ntwo\" {{ requires = [odd['{}']] }}",
        NAMES[0]
    ))
}
