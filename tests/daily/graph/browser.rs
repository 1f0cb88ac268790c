//! Headless Chromium, driven through its debugging pipe.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use kst_testkit::eventually;
use serde_json::{Value, json};

const FLAGS: &str = "--remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1400,900";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    page: PathBuf,
    /// Of everything that the page has asked for.
    pub requests: Vec<String>,
}

impl Browser {
    /// `$KST_CHROMIUM` names another program than Debian's headless one.
    pub fn start(scratch: &Path) -> Self {
        let program = std::env::var("KST_CHROMIUM").unwrap_or("chromium-headless-shell".into());
        let is_root = fs::metadata(scratch).unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args([
                "-c",
                r#"exec timeout 300 "$@" 3<&0 4>&1 </dev/null >&2"#,
                "-",
                &program,
                "--headless",
            ])
            .args(FLAGS.split(' ').chain(is_root.then_some("--no-sandbox")))
            .arg(format!(
                "--user-data-dir={}",
                scratch.join("browser").display()
            ))
            .env("HOME", scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            replies,
            session: None,
            page: scratch.join("page"),
            requests: Vec::new(),
        };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        );
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Runtime", "Network", "Page", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// Panics if the page throws, opens a dialog, or has an error logged against it.
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.session
            .iter()
            .for_each(|session| request["sessionId"] = session.clone());
        self.process
            .stdin
            .as_ref()
            .unwrap()
            .write_all(format!("{request}\0").as_bytes())
            .unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(
                bytes.pop(),
                Some(0),
                "Chromium has ended, or is not installed"
            );
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            let details = &message["params"];
            match message["method"].as_str() {
                None if message["error"].is_null() => return message["result"].take(),
                None | Some("Runtime.exceptionThrown" | "Page.javascriptDialogOpening") => {
                    panic!("{message}")
                }
                Some("Log.entryAdded") => {
                    assert_ne!(details["entry"]["level"], "error", "{details}")
                }
                Some("Network.requestWillBeSent") => {
                    self.requests.push(details["request"]["url"].to_string())
                }
                Some(_) => {}
            }
        }
    }

    pub fn open(&mut self, html: &str) {
        let path = self
            .page
            .with_extension(format!("{}.html", self.requests.len()));
        fs::write(&path, html).unwrap();
        self.call(
            "Page.navigate",
            json!({ "url": format!("file://{}", path.display()) }),
        );
        let is_loaded = format!(
            "document.readyState == 'complete' && location.pathname == {}",
            json!(path)
        );
        eventually("the page is loaded", || self.evaluate(&is_loaded) == true);
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({ "expression": script, "returnByValue": true }),
        );
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!(
            "[...document.querySelectorAll({})].map((found) => found.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// With the mouse, in the middle of the first such element that holds the text.
    pub fn click(&mut self, selector: &str, text: &str) {
        let area = self.evaluate(&format!(
            "[...document.querySelectorAll({})].find((found) => found.textContent.includes({}))
                .getBoundingClientRect().toJSON()",
            json!(selector),
            json!(text)
        ));
        let middle = |start: &str, size: &str| {
            area[start].as_f64().unwrap() + area[size].as_f64().unwrap() / 2.0
        };
        let (x, y) = (middle("x", "width"), middle("y", "height"));
        for step in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": step, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        self.call(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key }),
        );
    }

    pub fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }
}

/// Chromium ends when its pipe closes.
impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        _ = self.process.wait();
    }
}
