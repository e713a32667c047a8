//! Named settings. Each is declared once, with [`settings!`](crate::settings!), for code, flags, files and Python alike.
//!
//! Code reads settings as the typed fields of a [`Group`]. Flags, files and Python see them by name, as [`Settings`].

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Declares a struct whose fields are settings, and makes it a [`Group`].
///
/// A field gives its help, its type (`bool`, `usize`, `f32` or `f64`), its published value, what it [`Accepts`] and,
/// optionally, how to [`Search`] it. A line `..name: Other;` before the fields includes another group. Each field's
/// [`Setting`] is a constant of the same name, so a misspelt key does not compile.
///
/// ```
/// use recgraph::settings::{Settings, Value};
///
/// recgraph::settings! {
///     /// How layers fade.
///     pub struct Fading {
///         /// Each layer's weight, relative to the one before
///         fade: f32 = 0.7, Real(0.0, 1.0), Times(&[0.5, 1.0, 2.0]);
///         /// Let layer 0 count too
///         own: bool = true, Flag;
///     }
/// }
///
/// let mut settings = Settings::of::<Fading>();
/// settings.set("fade", Value::Real(0.25))?;
/// assert_eq!(settings.read::<Fading>(), Fading { fade: 0.25, own: true });
/// assert_eq!(Fading::fade.choices(Value::Real(0.7)), Some(vec![Value::Real(0.35), Value::Real(0.7)]));
/// assert!(settings.set("fade", Value::Real(2.0)).is_err());
/// # Ok::<(), recgraph::Error>(())
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(..$part:ident: $group:ty;)*
            $($(#[doc = $help:literal])+ $field:ident: $kind:ident = $paper:expr, $accepts:expr $(, $search:expr)?;)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        $visibility struct $name {
            $(#[doc = "An included group of settings."] pub $part: $group,)*
            $($(#[doc = $help])+ pub $field: $kind,)*
        }

        #[allow(non_upper_case_globals, unused_imports)]
        impl $name {
            $($(#[doc = $help])+
            pub const $field: $crate::settings::Setting = {
                use $crate::settings::{Accepts::*, Search::*};
                let (paper, help) = ($crate::settings!(@number $kind, $paper), concat!($($help),+).trim_ascii());
                $crate::settings::Setting::new(stringify!($field), $accepts, paper, help)$(.searched($search))?
            };)*
        }

        impl $crate::settings::Group for $name {
            fn definitions() -> Vec<$crate::settings::Setting> {
                [$(<$group as $crate::settings::Group>::definitions(),)* vec![$($name::$field),*]].concat()
            }

            fn read(_settings: &$crate::settings::Settings) -> $name {
                $name {
                    $($part: _settings.read(),)*
                    $($field: $crate::settings!(@field $kind, _settings.number(&$name::$field)),)*
                }
            }
        }
    };
    (@number bool, $value:expr) => { $value as u8 as f64 };
    (@number $kind:ident, $value:expr) => { $value as f64 };
    (@field bool, $number:expr) => { $number != 0.0 };
    (@field $kind:ident, $number:expr) => { $number as $kind };
}

/// How alike a misspelt name and a known one must be, by Jaro and Winkler's measure, for the latter to be suggested.
const CLOSE: f64 = 0.8;

/// Settings as the typed fields of a struct. [`settings!`](crate::settings!) implements it.
pub trait Group: Sized {
    /// The definition of each field.
    fn definitions() -> Vec<Setting>;

    /// The fields' values in `settings`. A field that it lacks has its published value.
    fn read(settings: &Settings) -> Self;
}

/// A setting's value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a setting takes a number, true or false")]
pub enum Value {
    /// On or off.
    Flag(bool),
    /// A whole number.
    Whole(i64),
    /// Any number.
    Real(f64),
}

impl Value {
    /// As a number, with 1 for on.
    pub fn number(self) -> f64 {
        match self {
            Value::Flag(flag) => f64::from(u8::from(flag)),
            Value::Whole(whole) => whole as f64,
            Value::Real(real) => real,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Flag(flag) => flag.fmt(f),
            Value::Real(real) if real.abs() >= 1e9 => write!(f, "{real:e}"),
            number => number.number().fmt(f),
        }
    }
}

/// The values that a setting accepts. Bounds are inclusive.
#[derive(Clone, Copy, Debug)]
pub enum Accepts {
    /// `true` or `false`.
    Flag,
    /// Whole numbers from the first to the second.
    Whole(u32, u32),
    /// Multiples of the first, from it to the second.
    Multiples(u32, u32),
    /// Numbers from the first to the second.
    Real(f64, f64),
}

impl fmt::Display for Accepts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Accepts::Flag => write!(f, "true or false"),
            Accepts::Whole(least, most) => write!(f, "a whole number from {least} to {most}"),
            Accepts::Multiples(step, most) => write!(f, "a multiple of {step} from {step} to {most}"),
            Accepts::Real(least, most) => write!(f, "a number from {} to {}", Value::Real(least), Value::Real(most)),
        }
    }
}

/// The values that a search tries for a setting.
#[derive(Clone, Copy, Debug)]
pub enum Search {
    /// The starting value, multiplied by each of these.
    Times(&'static [f64]),
    /// These values.
    Among(&'static [f64]),
}

/// The definition of a setting.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// Its name.
    pub key: &'static str,
    /// What it accepts.
    pub accepts: Accepts,
    /// Its value in the `paper` preset, with 1 for `true`.
    pub paper: f64,
    /// What it does.
    pub help: &'static str,
    search: Option<Search>,
    fixed: bool,
}

impl Setting {
    #[doc(hidden)]
    pub const fn new(key: &'static str, accepts: Accepts, paper: f64, help: &'static str) -> Setting {
        Setting { key, accepts, paper, help, search: None, fixed: false }
    }

    /// The same setting with another value in the `paper` preset.
    pub const fn paper(self, paper: f64) -> Setting {
        Setting { paper, ..self }
    }

    /// The same setting with another range.
    pub const fn accepting(self, accepts: Accepts) -> Setting {
        Setting { accepts, ..self }
    }

    /// The same setting with another search range.
    pub const fn searched(self, search: Search) -> Setting {
        Setting { search: Some(search), ..self }
    }

    /// The same setting for a model to which it does not apply: code reads `value`, and users neither see nor set it.
    pub const fn fixed(self, value: f64) -> Setting {
        Setting { paper: value, fixed: true, ..self }
    }

    /// The acceptable values that a search from `start` tries; `None` if searches leave this setting alone.
    pub fn choices(&self, start: Value) -> Option<Vec<Value>> {
        let (numbers, scale) = match self.search? {
            Search::Times(factors) => (factors, start.number()),
            Search::Among(numbers) => (numbers, 1.0),
        };
        // Six digits keep a product such as 0.75 × 0.2 readable.
        let rounded = numbers.iter().filter_map(|number| format!("{:.5e}", number * scale).parse().ok());
        Some(rounded.filter_map(|number| self.check(Value::Real(number)).ok()).collect())
    }

    /// `number` as this setting's type.
    pub fn typed(&self, number: f64) -> Value {
        match self.accepts {
            Accepts::Flag => Value::Flag(number != 0.0),
            Accepts::Real(..) => Value::Real(number),
            _ => Value::Whole(number as i64),
        }
    }

    /// `value` as this setting's type, if it is acceptable.
    pub fn check(&self, value: Value) -> Result<Value> {
        let number = value.number();
        let within = |least: u32, most: u32| (least.into()..=most.into()).contains(&number);
        let fits = match (self.accepts, value) {
            (Accepts::Flag, _) => number == 0.0 || number == 1.0,
            (_, Value::Flag(_)) => false,
            (Accepts::Whole(least, most), _) => within(least, most) && number.fract() == 0.0,
            (Accepts::Multiples(step, most), _) => within(step, most) && number % f64::from(step) == 0.0,
            (Accepts::Real(least, most), _) => (least..=most).contains(&number),
        };
        let refusal = || Error::setting(format!("{} must be {}, not {value}", self.key, self.accepts));
        fits.then(|| self.typed(number)).ok_or_else(refusal)
    }
}

/// A checked value for each of some settings, by name.
#[derive(Clone, Debug)]
pub struct Settings(Vec<(Setting, Value)>);

impl Settings {
    /// The published values of a group's settings.
    pub fn of<G: Group>() -> Settings {
        Settings::new(G::definitions())
    }

    /// The published values of these definitions. A later definition of a key replaces an earlier one.
    pub fn new(definitions: impl IntoIterator<Item = Setting>) -> Settings {
        let mut all: Vec<(Setting, Value)> = Vec::new();
        for setting in definitions {
            let entry = (setting, setting.typed(setting.paper));
            match all.iter_mut().find(|(own, _)| own.key == setting.key) {
                Some(earlier) => *earlier = entry,
                None => all.push(entry),
            }
        }
        Settings(all)
    }

    /// Each setting with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&Setting, Value)> {
        self.0.iter().filter(|(setting, _)| !setting.fixed).map(|(setting, value)| (setting, *value))
    }

    /// Changes a setting.
    pub fn set(&mut self, key: &str, value: Value) -> Result<()> {
        match self.0.iter_mut().find(|(setting, _)| setting.key == key && !setting.fixed) {
            Some((setting, own)) => setting.check(value).map(|checked| *own = checked),
            None => Err(unknown("setting", key, &self.iter().map(|(setting, _)| setting.key).collect::<Vec<_>>())),
        }
    }

    /// A setting's value as a number, if there is such a setting.
    pub fn get(&self, key: &str) -> Option<f64> {
        self.iter().find(|(setting, _)| setting.key == key).map(|(_, value)| value.number())
    }

    /// The values of a group's settings, typed.
    pub fn read<G: Group>(&self) -> G {
        G::read(self)
    }

    #[doc(hidden)]
    pub fn number(&self, wanted: &Setting) -> f64 {
        let found = self.0.iter().find(|(setting, _)| setting.key == wanted.key);
        found.map_or(wanted.paper, |(_, value)| value.number())
    }
}

/// The error for a name that is not among `known`. It suggests the nearest of those, if that is close.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let likeness = known.iter().map(|other| (strsim::jaro_winkler(&name.to_lowercase(), other), other));
    let nearest = likeness.filter(|&(likeness, _)| likeness >= CLOSE).max_by(|a, b| a.0.total_cmp(&b.0));
    let suggestion = nearest.map_or(".".into(), |(_, nearest)| format!("; did you mean `{nearest}`?"));
    Error::setting(format!("unknown {what} `{name}`{suggestion} The choices are {}", known.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::unknown;

    #[test]
    fn only_a_close_spelling_is_suggested() {
        let known = ["dim", "layers", "lr", "l2", "kgcl", "xsimgcl", "sgl"];
        for (name, meant) in [("lrr", "lr"), ("Layer", "layers"), ("kgl", "kgcl"), ("simgcl", "xsimgcl")] {
            assert!(unknown("name", name, &known).to_string().contains(&format!("did you mean `{meant}`?")), "{name}");
        }
        for name in ["learning_rate", "als", "ngcf", ""] {
            let message = unknown("name", name, &known).to_string();
            assert_eq!(message, format!("unknown name `{name}`. The choices are {}", known.join(", ")));
        }
    }
}
