//! What became of each test, as text and as JUnit XML.

use std::time::Duration;

use quick_xml::escape::escape;

use crate::report::{printable, printable_line};

pub enum Verdict {
    Passed,
    /// With the reason, in one line.
    Skipped(String),
    /// With all that there is to say, in several.
    Failed(String),
}

pub struct Case {
    pub file: String,
    pub name: String,
    pub verdict: Verdict,
    pub time: Duration,
}

impl Case {
    pub fn text(&self) -> String {
        let title = format!("{}: {}", self.file, self.name);
        match &self.verdict {
            Verdict::Passed => printable_line(&format!("ok    {title}")),
            Verdict::Skipped(reason) => printable_line(&format!("skip  {title} ({reason})")),
            Verdict::Failed(details) => {
                printable_line(&format!("FAIL  {title}"))
                    + &textwrap::indent(details.trim_end(), "      ")
                    + "\n"
            }
        }
    }

    fn xml(&self) -> String {
        let inside = match &self.verdict {
            Verdict::Passed => String::new(),
            Verdict::Skipped(reason) => format!("<skipped message=\"{}\"/>", escaped(reason)),
            Verdict::Failed(details) => {
                format!(
                    "<failure message=\"{}\">{}</failure>",
                    escaped(details.lines().next().unwrap_or_default()),
                    escaped(details)
                )
            }
        };
        let (file, name, time) = (
            escaped(&self.file),
            escaped(&self.name),
            self.time.as_secs_f64(),
        );
        format!(
            "    <testcase classname=\"{file}\" name=\"{name}\" time=\"{time:.3}\">{inside}</testcase>\n"
        )
    }
}

/// XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    escape(Vec::from_iter(text.lines().map(printable)).join("\n")).into_owned()
}

pub fn failed(cases: &[Case]) -> usize {
    cases
        .iter()
        .filter(|case| matches!(case.verdict, Verdict::Failed(_)))
        .count()
}

fn skipped(cases: &[Case]) -> usize {
    cases
        .iter()
        .filter(|case| matches!(case.verdict, Verdict::Skipped(_)))
        .count()
}

pub fn summary(cases: &[Case]) -> String {
    let (failed, skipped) = (failed(cases), skipped(cases));
    format!(
        "\n{} passed, {failed} failed, {skipped} skipped\n",
        cases.len() - failed - skipped
    )
}

pub fn junit(cases: &[Case]) -> String {
    let counts = |cases: &[Case]| {
        format!(
            "tests=\"{}\" failures=\"{}\" skipped=\"{}\"",
            cases.len(),
            failed(cases),
            skipped(cases)
        )
    };
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n",
        counts(cases)
    );
    for suite in cases.chunk_by(|one, next| one.file == next.file) {
        xml += &format!(
            "  <testsuite name=\"{}\" {}>\n",
            escaped(&suite[0].file),
            counts(suite)
        );
        xml.extend(suite.iter().map(Case::xml));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
