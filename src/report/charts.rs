//! Inline SVG charts.

use crate::query::html;
use crate::train::Group;

const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 220.0;
/// The edges of the plot within the picture.
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = HEIGHT - 38.0;

/// A vertical axis with round ticks.
struct Axis {
    low: f64,
    step: f64,
    ticks: usize,
}

/// The smallest of 1, 2 or 5 times a power of ten that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64>) -> Axis {
        let (least, most) =
            values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        let step = round_step(((most - least) / 4.0).max(1e-4));
        let low = (least / step).floor() * step;
        Axis { low, step, ticks: (((most - low) / step).ceil() as usize).max(1) }
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - (value - self.low) / (self.step * self.ticks as f64) * (BOTTOM - TOP)
    }

    fn picture(&self, label: &str, across: &str, marks: &str) -> String {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let rules = (0..=self.ticks).map(|tick| {
            let value = self.low + tick as f64 * self.step;
            let (y, words) = (self.y(value), format!("{value:.decimals$}"));
            format!(r#"<path class="rule" d="M{LEFT} {y:.1}H{RIGHT}"/>{}"#, text(LEFT - 6.0, y + 4.0, "end", &words))
        });
        let (rules, across) = (rules.collect::<String>(), text((LEFT + RIGHT) / 2.0, HEIGHT - 4.0, "middle", across));
        format!(r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{label}">{rules}{marks}{across}</svg>"#)
    }
}

/// Named curves with one value for each epoch, and a dot on the first curve at the chosen epoch.
pub fn curves(label: &str, all: &[(&str, Vec<f64>)], chosen: usize) -> String {
    let axis = Axis::covering(all.iter().flat_map(|(_, values)| values).copied());
    let values = &all[0].1;
    let x = |epoch: usize| LEFT + epoch as f64 / values.len() as f64 * (RIGHT - LEFT);
    let (mut marks, mut key) = (String::new(), LEFT);
    for (which, (name, values)) in all.iter().enumerate() {
        let points: String =
            (1..).zip(values).map(|(epoch, &it)| format!("{:.1},{:.1} ", x(epoch), axis.y(it))).collect();
        marks += &format!(r#"<polyline class="curve c{which}" points="{points}"/>"#);
        if all.len() > 1 {
            marks += &format!(r#"<path class="curve c{which}" d="M{key} 8h10"/>"#);
            marks += &text(key + 13.0, 12.0, "start", &html(name));
            key += 24.0 + 6.0 * name.len() as f64;
        }
    }
    if let Some(&value) = values.get(chosen.wrapping_sub(1)) {
        marks += &format!(r#"<circle class="model" cx="{:.1}" cy="{:.1}" r="4.5"/>"#, x(chosen), axis.y(value));
    }
    let step = round_step((values.len() as f64 / 8.0).max(1.0)) as usize;
    marks.extend(
        (0..=values.len()).step_by(step).map(|epoch| text(x(epoch), BOTTOM + 16.0, "middle", &epoch.to_string())),
    );
    axis.picture(label, "epoch", &marks)
}

/// Each group's recall, for the model and for popularity.
pub fn bars(label: &str, across: &str, groups: &[Group]) -> String {
    let axis = Axis::covering(groups.iter().flat_map(|group| group.recall).chain([0.0]));
    let (slot, mut marks) = ((RIGHT - LEFT) / groups.len() as f64, String::new());
    for (which, (class, name)) in [("model", "this model"), ("base", "popularity")].into_iter().enumerate() {
        let (key, width) = (LEFT + 110.0 * which as f64, (0.36 * slot).min(40.0));
        marks += &format!(r#"<rect class="{class}" x="{key}" y="3" width="10" height="10"/>"#);
        marks += &text(key + 15.0, 12.0, "start", name);
        for (place, group) in groups.iter().enumerate() {
            let recall = group.recall[which];
            let (x, y) = (LEFT + (place as f64 + 0.5) * slot + (which as f64 - 1.0) * width, axis.y(recall));
            let size = format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{:.1}""#, BOTTOM - y);
            marks += &format!(r#"<rect class="{class}" {size}><title>{name}: {recall:.4}</title></rect>"#);
        }
    }
    for (place, &Group { pairs: [least, most], .. }) in groups.iter().enumerate() {
        let words = if least == most { least.to_string() } else { format!("{least}–{most}") };
        marks += &text(LEFT + (place as f64 + 0.5) * slot, BOTTOM + 16.0, "middle", &words);
    }
    axis.picture(label, across, &marks)
}
