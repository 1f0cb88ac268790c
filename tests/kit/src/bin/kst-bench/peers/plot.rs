//! The unchanged runs as an SVG: one dot for each tool, on a logarithmic axis.

use super::case::{Case, Phase};
use super::results::{Results, Timing};
use super::tool::Tool;

const WIDTH: f64 = 820.0;
const AXIS_START: f64 = 290.0;
const DECADE: f64 = 95.0;
const TICKS: [&str; 6] = ["10 ms", "100 ms", "1 s", "10 s", "100 s", "1,000 s"];
const TOP: f64 = 62.0;
const ROW: f64 = 17.0;

fn position(milliseconds: f64) -> f64 {
    AXIS_START + DECADE * (milliseconds / 10.0).log10().max(-0.1)
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    format!(
        "<text x=\"{x:.0}\" y=\"{:.0}\" {attributes}>{words}</text>\n",
        y + 4.0
    )
}

fn line(from: (f64, f64), to: (f64, f64)) -> String {
    format!(
        "<path d=\"M{:.0} {:.0}L{:.0} {:.0}\" stroke=\"#d8dee4\"/>\n",
        from.0, from.1, to.0, to.1
    )
}

fn row(y: f64, tool: Tool, timing: &Timing) -> String {
    let colour = match tool {
        Tool::Kst => "#0b63c5",
        Tool::Floor => "#8c959f",
        _ => "#a8500a",
    };
    let (x, fill) = (
        position(timing.milliseconds()),
        if matches!(timing, Timing::Over(_)) {
            "#fff"
        } else {
            colour
        },
    );
    let weight = if tool == Tool::Kst {
        "font-weight=\"bold\""
    } else {
        ""
    };
    text(
        AXIS_START - 20.0,
        y,
        &format!("text-anchor=\"end\" {weight}"),
        tool.name(),
    ) + &format!(
        "<circle cx=\"{x:.1}\" cy=\"{y:.0}\" r=\"4.5\" fill=\"{fill}\" stroke=\"{colour}\"/>\n"
    ) + &text(x + 10.0, y, weight, &timing.brief())
}

pub fn svg(cases: &[Case], results: &Results) -> String {
    let (mut rows, mut y) = (String::new(), TOP);
    for case in cases.iter().filter(|case| !case.peers.is_empty()) {
        rows += &line((12.0, y - ROW * 0.75), (WIDTH - 12.0, y - ROW * 0.75));
        rows += &text(12.0, y, "font-weight=\"bold\"", case.title);
        for &tool in [Tool::Kst, Tool::Floor].iter().chain(case.peers) {
            if let Some(timing) = results.get(case, tool, Phase::Unchanged) {
                rows += &row(y, tool, timing);
                y += ROW;
            }
        }
        y += ROW / 2.0;
    }
    let mut frame = text(
        12.0,
        16.0,
        "font-size=\"14\"",
        "A run that changes nothing. A hollow dot is a lower bound.",
    );
    for (decade, label) in (0..).zip(TICKS) {
        let x = AXIS_START + DECADE * f64::from(decade);
        frame += &(line((x, TOP - ROW), (x, y - ROW))
            + &text(x, TOP - 26.0, "text-anchor=\"middle\"", label));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {y:.0}\" width=\"{WIDTH}\" \
         font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{frame}{rows}</svg>\n"
    )
}
