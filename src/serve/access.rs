//! Who may ask. Lists reveal what people bought.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use recgraph::{Error, Result};
use subtle::ConstantTimeEq;

use super::request::Refusal;

pub enum Access {
    /// Programs on this machine.
    Local,
    /// Whoever has this token.
    Token(String),
    Anyone,
}

impl Access {
    pub fn new(host: IpAddr, token: Option<String>, is_open: bool) -> Result<Access> {
        match token.as_deref().map(str::trim) {
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::setting("the token must be one or more ASCII letters, digits and signs"))
            }
            Some(token) => Ok(Access::Token(token.into())),
            None if is_open => Ok(Access::Anyone),
            None if host.is_loopback() => Ok(Access::Local),
            None => Err(Error::setting(format!(
                "lists reveal what people bought, so listening on {host} needs a token in RECGRAPH_TOKEN or --token; \
                 to answer anyone, pass --no-token"
            ))),
        }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        match self {
            Access::Anyone => Ok(()),
            Access::Token(token) => {
                let given = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
                let matches = |(scheme, given): (&str, &str)| {
                    scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
                };
                let refusal =
                    || Refusal::new(StatusCode::UNAUTHORIZED, "send the header `Authorization: Bearer TOKEN`");
                given.is_some_and(matches).ok_or_else(refusal)
            }
            // A web page can point its own name at 127.0.0.1, and so read answers through a visitor's browser.
            Access::Local if text(header::HOST).is_none_or(is_local) => Ok(()),
            Access::Local => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "this server answers only to localhost; behind a proxy, start it with a token or with --no-token",
            )),
        }
    }
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
