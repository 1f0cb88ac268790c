//! The HTML page in Chromium. One browser serves all the pages, since starting it costs the most.

use kst_testkit::Project;

use super::browser::Browser;
use super::{NAMES, SHOP, offline, with_odd_names};

const RESOURCES: &str = ".box:not(.folded) > title";
const FOLDED: &str = ".box.folded > title";

/// Whether the boxes are all within the canvas, and none lies on another.
const IS_ORDERLY: &str = "(() => {
    const canvas = document.getElementById('canvas').getBoundingClientRect();
    const boxes = [...document.querySelectorAll('.box > rect:last-of-type')].map((box) => box.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes.every((box) => meet(box, canvas) && boxes.every((other) => other === box || !meet(box, other)));
})()";

#[test]
#[ignore = "needs Chromium: run tests/run"]
fn the_page_works_in_a_browser_without_a_network() {
    let scratch = Project::new();
    let mut browser = Browser::start(scratch.scratch());
    let pages = [
        folding_and_details,
        names_stay_text,
        colours_of_a_plan,
        a_thousand_resources,
        no_resources,
    ];
    pages.iter().for_each(|page| page(&mut browser));
    assert_eq!(
        browser.requests.len(),
        pages.len(),
        "{:?}",
        browser.requests
    );
}

fn open(browser: &mut Browser, project: &Project, arguments: &[&str]) {
    browser.open(
        &project
            .kst(&[&["graph", "--format", "html"], arguments].concat())
            .unwrap(),
    );
    assert_eq!(browser.evaluate(IS_ORDERLY), true);
}

fn folding_and_details(browser: &mut Browser) {
    open(browser, &offline(SHOP), &["web1"]);
    assert_eq!(
        (
            browser.texts(RESOURCES).len(),
            browser.texts(".arrow").len()
        ),
        (4, 3)
    );
    browser.click(".box", "service[nginx]");
    assert!(
        browser
            .texts("aside p")
            .contains(&"site.kst:11: service[nginx] requires package[nginx]".into())
    );
    browser.click(".handle", "site[shop]");
    assert_eq!(
        (browser.texts(FOLDED), browser.texts(".arrow").len()),
        (vec!["site[shop]".into()], 2)
    );
    browser.click("aside button", "index.html");
    assert_eq!(
        browser.texts(".selected > title"),
        ["file[/srv/shop/index.html]"]
    );
    assert_eq!(browser.texts(".faded > title"), ["package[nginx]"]);
}

fn names_stay_text(browser: &mut Browser) {
    open(browser, &with_odd_names(), &["web1"]);
    assert_eq!(
        browser.texts(RESOURCES),
        NAMES.map(|name| format!("exec[{name}]"))
    );
    for name in NAMES {
        browser.click(".box", name);
        assert_eq!(browser.texts("aside h2"), [format!("exec[{name}]")]);
    }
    assert_eq!(browser.texts("script, img").len(), 2);
}

fn colours_of_a_plan(browser: &mut Browser) {
    let project = Project::new();
    project.sh("echo '<b>new</b>' > same; echo old > edited");
    project.states(
        r#"for name in ["same", "edited", "new"] { file "${vars.root}/${name}" { content = "<b>new</b>\n" } }"#,
    );
    open(browser, &project, &["--plan"]);
    let fills = "new Set([...document.querySelectorAll('.box rect')].map((box) => getComputedStyle(box).fill)).size";
    assert_eq!(browser.evaluate(fills), 3);
    assert_eq!(
        browser.texts("#marks button"),
        ["+ 1 to create", "~ 1 to change", "= 1 unchanged"]
    );
    browser.click("#marks button", "~");
    browser.click(".found", "edited");
    assert_eq!(
        browser.texts("aside .dropped, aside .added"),
        ["-old\n", "+<b>new</b>\n"]
    );
}

fn a_thousand_resources(browser: &mut Browser) {
    let states = r#"
        state app() {
          dir "/srv/${name}" { requires = [dir["/srv"] at "web2"] }
          for number in range(0, 9) { file "/srv/${name}/${number}.conf" {} }
        }
        on "web1" { for number in range(0, 100) { app "app${number}" {} } }
        on "web2" { dir "/srv" {} }"#;
    open(browser, &offline(states), &[]);
    assert_eq!(browser.texts(RESOURCES), ["dir[/srv]"]);
    browser.click("button", "Collapse states");
    assert_eq!(
        (
            browser.texts(FOLDED).len(),
            browser.texts(".arrow.crossing").len()
        ),
        (100, 100)
    );
    browser.press("/");
    browser.write("APP42 7.conf");
    assert_eq!(browser.texts(".found > title"), ["app[app42]"]);
    browser.press("Enter");
    assert_eq!(
        browser.texts(".selected > title"),
        ["file[/srv/app42/7.conf]"]
    );
    browser.press("Escape");
    browser.click("button", "Expand all");
    assert_eq!(
        (
            browser.texts(RESOURCES).len(),
            browser.texts(".faded").len()
        ),
        (1001, 0)
    );
    assert_eq!(browser.evaluate(IS_ORDERLY), true);
}

fn no_resources(browser: &mut Browser) {
    open(browser, &offline(""), &["web1"]);
    assert_eq!(browser.texts("aside h2"), ["0 resources on 1 host"]);
}
