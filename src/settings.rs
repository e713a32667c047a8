//! Named settings: each is defined once, for flags, config files and Python alike.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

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
}

impl Setting {
    /// A definition.
    pub const fn new(key: &'static str, accepts: Accepts, paper: f64, help: &'static str) -> Setting {
        Setting { key, accepts, paper, help }
    }

    /// The same setting with another value in the `paper` preset.
    pub const fn paper(self, paper: f64) -> Setting {
        Setting { paper, ..self }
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

/// A checked value for each of one model's settings.
#[derive(Clone, Debug)]
pub struct Settings(Vec<(Setting, Value)>);

impl Settings {
    /// The `paper` values of these definitions. A later definition of a key replaces an earlier one.
    pub(crate) fn new<'a>(definitions: impl IntoIterator<Item = &'a Setting>) -> Settings {
        let mut all: Vec<(Setting, Value)> = Vec::new();
        for setting in definitions {
            let entry = (*setting, setting.typed(setting.paper));
            match all.iter_mut().find(|(own, _)| own.key == setting.key) {
                Some(earlier) => *earlier = entry,
                None => all.push(entry),
            }
        }
        Settings(all)
    }

    /// Each setting with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&Setting, Value)> {
        self.0.iter().map(|(setting, value)| (setting, *value))
    }

    /// Changes a setting.
    pub fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let keys: Vec<_> = self.0.iter().map(|(setting, _)| setting.key).collect();
        let (setting, own) =
            self.0.iter_mut().find(|(setting, _)| setting.key == key).ok_or_else(|| unknown("setting", key, &keys))?;
        *own = setting.check(value)?;
        Ok(())
    }

    /// A setting's value as a number, if the model has it.
    pub fn get(&self, key: &str) -> Option<f64> {
        self.iter().find(|(setting, _)| setting.key == key).map(|(_, value)| value.number())
    }

    /// A number.
    ///
    /// # Panics
    /// If the model does not define `key`.
    pub fn real(&self, key: &str) -> f32 {
        self.number(key) as f32
    }

    /// A whole number.
    ///
    /// # Panics
    /// If the model does not define `key`.
    pub fn whole(&self, key: &str) -> usize {
        self.number(key) as usize
    }

    /// Whether the model has this flag, and it is on.
    pub fn is_on(&self, key: &str) -> bool {
        self.get(key) == Some(1.0)
    }

    pub(crate) fn number(&self, key: &str) -> f64 {
        self.get(key).unwrap_or_else(|| panic!("the model does not define the setting {key}"))
    }
}

/// The error for a name that is not among `known`, suggesting the nearest.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let likeness = |other: &&&str| (strsim::jaro_winkler(&name.to_lowercase(), other) * 1e6) as u32;
    let nearest = known.iter().max_by_key(likeness).unwrap_or(&"");
    Error::setting(format!("unknown {what} `{name}`; did you mean `{nearest}`? The choices are {}", known.join(", ")))
}
