//! A question, from a query string or a JSON body, and the answer to a bad one.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use recgraph::Error;
use recgraph::query::{Person, Query, split_ids};
use recgraph::run::Run;
use serde::Deserialize;
use serde_json::{Value, json};

pub const MOST_BODY_BYTES: usize = 1 << 20;
const MOST_K: usize = 1000;
const MOST_HISTORY: usize = 1000;
const MOST_CONDITIONS: usize = 32;

/// An error, with the status that it deserves.
pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Refusal {
        Refusal { status, message: message.to_string() }
    }

    pub fn bad(message: impl ToString) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error {
            Error::UnknownId(_) => Refusal::new(StatusCode::NOT_FOUND, error),
            Error::Setting(_) | Error::Data(_) => Refusal::bad(error),
            _ => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(json!({ "error": self.message }))).into_response()
    }
}

/// An id, which JSON may give as a whole number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an id must be a string or a whole number")]
enum Id {
    Text(String),
    Unsigned(u64),
    Signed(i64),
}

impl From<Id> for String {
    fn from(id: Id) -> String {
        match id {
            Id::Text(text) => text,
            Id::Unsigned(number) => number.to_string(),
            Id::Signed(number) => number.to_string(),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`where` must be a condition, a list of them, or an object of attributes and values")]
enum Conditions {
    One(String),
    Several(Vec<String>),
    Equal(BTreeMap<String, Value>),
}

impl Conditions {
    fn into_list(self) -> Result<Vec<String>, Refusal> {
        fn text(value: &Value) -> Result<String, Refusal> {
            match value {
                Value::String(text) => Ok(text.clone()),
                Value::Array(choices) => Ok(choices.iter().map(text).collect::<Result<Vec<_>, _>>()?.join("|")),
                Value::Null | Value::Object(_) => {
                    Err(Refusal::bad("a value in `where` must be text, a number or a list"))
                }
                other => Ok(other.to_string()),
            }
        }
        match self {
            Conditions::One(condition) => Ok(vec![condition]),
            Conditions::Several(all) => Ok(all),
            Conditions::Equal(all) => all.iter().map(|(name, value)| Ok(format!("{name}={}", text(value)?))).collect(),
        }
    }
}

#[derive(Deserialize)]
struct Body {
    user: Option<Id>,
    item: Option<Id>,
    q: Option<String>,
    history: Option<Vec<Id>>,
    k: Option<usize>,
    allow: Option<Vec<Id>>,
    deny: Option<Vec<Id>>,
    #[serde(rename = "where")]
    conditions: Option<Conditions>,
    diversity: Option<f32>,
    include_seen: Option<bool>,
}

fn check_fields<'a>(mut given: impl Iterator<Item = &'a String>, fields: &[&str]) -> Result<(), Refusal> {
    let unknown = |key| Refusal::bad(format!("unknown parameter `{key}`; this route takes {}", fields.join(", ")));
    given.find(|key| !fields.contains(&key.as_str())).map(unknown).map_or(Ok(()), Err)
}

/// What any route may be asked.
pub struct Question {
    user: Option<String>,
    history: Vec<String>,
    item: Option<String>,
    /// What `/search` looks for.
    pub text: String,
    pub query: Query<'static>,
}

impl Question {
    fn new() -> Question {
        let query = Query { fallback: true, ..Query::top(10) };
        Question { user: None, history: Vec::new(), item: None, text: String::new(), query }
    }

    pub fn from_uri(uri: &Uri, fields: &[&str], run: &Run) -> Result<Question, Refusal> {
        let pairs = axum::extract::Query::<Vec<(String, String)>>::try_from_uri(uri).map_err(Refusal::bad)?;
        let mut question = Question::new();
        check_fields(pairs.iter().map(|(key, _)| key), fields)?;
        for (key, value) in pairs.0 {
            let wrong = |kind: &str| Refusal::bad(format!("`{key}` must be {kind}, not `{value}`"));
            let query = &mut question.query;
            match key.as_str() {
                "user" if question.user.is_none() => question.user = Some(value),
                "item" if question.item.is_none() => question.item = Some(value),
                "q" => question.text = value,
                "history" => question.history.extend(split_ids(&value, run.items())),
                "allow" => query.allow.get_or_insert_default().extend(split_ids(&value, run.items())),
                "deny" => query.deny.extend(split_ids(&value, run.items())),
                "where" => query.conditions.push(value),
                "k" => query.k = value.parse().map_err(|_| wrong("a whole number"))?,
                "diversity" => query.diversity = value.parse().map_err(|_| wrong("a number"))?,
                "include_seen" => query.include_seen = value.parse().map_err(|_| wrong("true or false"))?,
                _ => return Err(Refusal::bad(format!("`{key}` may be given only once"))),
            }
        }
        question.checked()
    }

    pub fn from_json(bytes: &[u8], fields: &[&str]) -> Result<Question, Refusal> {
        let body: serde_json::Map<String, Value> = serde_json::from_slice(bytes).map_err(Refusal::bad)?;
        check_fields(body.keys(), fields)?;
        let body = Body::deserialize(body).map_err(Refusal::bad)?;
        let texts = |ids: Vec<Id>| ids.into_iter().map(String::from).collect::<Vec<_>>();
        let usual = Question::new();
        let query = Query {
            k: body.k.unwrap_or(usual.query.k),
            include_seen: body.include_seen.unwrap_or(false),
            allow: body.allow.map(texts),
            deny: body.deny.map(texts).unwrap_or_default(),
            conditions: body.conditions.map(Conditions::into_list).transpose()?.unwrap_or_default(),
            diversity: body.diversity.unwrap_or(0.0),
            ..usual.query
        };
        let history = body.history.map(texts).unwrap_or_default();
        Question {
            user: body.user.map(String::from),
            item: body.item.map(String::from),
            history,
            query,
            text: body.q.unwrap_or_default(),
        }
        .checked()
    }

    fn checked(self) -> Result<Question, Refusal> {
        let sizes = [
            ("`k`", self.query.k, MOST_K),
            ("the length of `history`", self.history.len(), MOST_HISTORY),
            ("the number of conditions in `where`", self.query.conditions.len(), MOST_CONDITIONS),
        ];
        match sizes.into_iter().find(|(_, size, most)| size > most) {
            Some((what, size, most)) => Err(Refusal::bad(format!("{what} is {size}, but may be at most {most}"))),
            None => Ok(self),
        }
    }

    pub fn person(&self) -> Person<'_> {
        Person { user: self.user.as_deref(), history: &self.history }
    }

    pub fn item(&self) -> Result<&str, Refusal> {
        self.item.as_deref().ok_or_else(|| Refusal::bad("give an `item`"))
    }
}
