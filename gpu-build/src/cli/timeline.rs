//! Draws the jobs of a build as an SVG timeline, with one color per tool.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;

use super::trace::{self, TraceEvent};

const IMAGE_WIDTH: f64 = 1200.0;
const ROW_HEIGHT: f64 = 24.0;
const COLORS: [&str; 6] = ["#8ecae6", "#ffb703", "#90be6d", "#f4a3a8", "#cdb4db", "#d4d4aa"];

pub(super) fn format_svg(events: &[TraceEvent]) -> Result<String> {
    let total_seconds = trace::compute_total_seconds(events);
    let pixels_per_second = IMAGE_WIDTH / total_seconds.max(1e-6);
    let last_lane = events.iter().map(|event| event.lane).fold(0.0, f64::max);
    // The first row has the title.
    let height = ROW_HEIGHT * (last_lane + 2.0);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{IMAGE_WIDTH}' height='{height}' \
         font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='4' y='16'>{} jobs in {total_seconds:.2} s</text>\n",
        events.len()
    );
    let mut colors_by_tool = HashMap::new();
    for event in events {
        let next_color = COLORS[colors_by_tool.len() % COLORS.len()];
        let color = colors_by_tool.entry(event.name.split(' ').next()).or_insert(next_color);
        write_bar(event, color, pixels_per_second, &mut svg)?;
    }
    Ok(svg + "</svg>\n")
}

fn write_bar(
    event: &TraceEvent,
    color: &str,
    pixels_per_second: f64,
    svg: &mut String,
) -> Result<()> {
    let seconds = event.duration_seconds;
    let x = event.start_seconds * pixels_per_second;
    let y = ROW_HEIGHT * (event.lane + 1.0);
    let width = seconds * pixels_per_second;
    let name = escape_xml(&event.name);
    let reason = escape_xml(&event.reason);
    // A nested `svg` element clips the label to its bar.
    writeln!(
        svg,
        "<svg x='{x:.1}' y='{y}' width='{width:.1}' height='{ROW_HEIGHT}'>\
         <title>{name}, {seconds:.2} s: {reason}</title>\
         <rect width='100%' height='100%' fill='{color}' stroke='white'/>\
         <text x='3' y='16'>{name}</text></svg>"
    )?;
    Ok(())
}

fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
