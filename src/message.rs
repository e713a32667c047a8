//! Sentences for users. They name options without knowing how an interface spells them.

use std::fmt;

// Unicode keeps these two non-characters for marking text within a program, so users' own text is never taken for one.
const OPEN: char = '\u{FDD0}';
const CLOSE: char = '\u{FDD1}';

/// The text of an error or a note, with the options that would settle it.
///
/// ```
/// use recgraph::{Message, Spelling, option};
///
/// let message = Message::from(format!("name it with {}", option("user_column")));
/// assert_eq!(message.options().collect::<Vec<_>>(), ["user_column"]);
/// assert_eq!(message.spell(Spelling::Flags), "name it with --user-column");
/// assert_eq!(message.spell(Spelling::Keywords), "name it with user_column=");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Message(String);

/// How an interface writes its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// As fields of a struct, a config file or a request: `` `user_column` `` and `` `layout = lists` ``.
    Fields,
    /// As on a command line: `--user-column` and `--layout lists`.
    Flags,
    /// As in Python: `user_column=` and `layout="lists"`.
    Keywords,
}

/// An option, to be formatted into a [`Message`]. `name` is its field's name, such as `user_column`.
pub fn option(name: &str) -> String {
    format!("{OPEN}{name}{CLOSE}")
}

/// An option with the value that it should get. A switch takes `true`.
pub fn option_as(name: &str, value: impl fmt::Display) -> String {
    option(&format!("{name}={value}"))
}

impl Spelling {
    fn write(self, name: &str, value: Option<&str>) -> String {
        let flag = format!("--{}", name.replace('_', "-"));
        match (self, value) {
            (Spelling::Fields, None) => format!("`{name}`"),
            (Spelling::Fields, Some(value)) => format!("`{name} = {value}`"),
            (Spelling::Flags, None | Some("true")) => flag,
            (Spelling::Flags, Some(value)) => format!("{flag} {value}"),
            (Spelling::Keywords, None) => format!("{name}="),
            (Spelling::Keywords, Some("true")) => format!("{name}=True"),
            (Spelling::Keywords, Some("false")) => format!("{name}=False"),
            (Spelling::Keywords, Some(number)) if number.parse::<f64>().is_ok() => format!("{name}={number}"),
            (Spelling::Keywords, Some(text)) => format!("{name}={text:?}"),
        }
    }
}

/// An option within a message, and the plain text before it.
struct Piece<'a> {
    text: &'a str,
    option: Option<(&'a str, Option<&'a str>)>,
}

impl Message {
    fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.0.split(CLOSE).map(|piece| {
            let Some((text, option)) = piece.split_once(OPEN) else { return Piece { text: piece, option: None } };
            let option = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            Piece { text, option: Some(option) }
        })
    }

    /// The names of the options that it mentions.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        self.pieces().filter_map(|piece| Some(piece.option?.0))
    }

    /// The sentence, with its options written as an interface takes them.
    pub fn spell(&self, spelling: Spelling) -> String {
        let spelt = |Piece { text, option }| match option {
            Some((name, value)) => format!("{text}{}", spelling.write(name, value)),
            None => text.to_owned(),
        };
        self.pieces().map(spelt).collect()
    }

    /// The text with its options still unspelt, to be formatted into another message.
    pub(crate) fn unspelt(&self) -> &str {
        &self.0
    }
}

impl From<String> for Message {
    fn from(text: String) -> Message {
        Message(text)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Message {
        Message(text.into())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.spell(Spelling::Fields).fmt(f)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.spell(Spelling::Fields), f)
    }
}

impl serde::Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
