//! What the server counts, for Prometheus.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use recgraph::run::ListSource;

type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<Answered, Counter>,
    seconds: Labelled<Histogram>,
    lists: Labelled<Counter>,
    reloads: Labelled<Counter>,
}

impl Metrics {
    pub fn new() -> Metrics {
        let mut registry = Registry::with_prefix("recgraph");
        let requests = Family::default();
        let seconds: Labelled<_> = Family::new_with_constructor(|| Histogram::new(exponential_buckets(1e-4, 2.0, 14)));
        let (lists, reloads) = (Labelled::default(), Labelled::default());
        registry.register("requests", "Requests, by route and status", requests.clone());
        registry.register("request_duration_seconds", "The time to answer a request", seconds.clone());
        registry.register("lists", "Lists, by whether they were personal or popular", lists.clone());
        registry.register("reloads", "New runs in the folder, by whether they could be loaded", reloads.clone());
        Metrics { registry, requests, seconds, lists, reloads }
    }

    pub fn count_request(&self, route: &'static str, status: StatusCode, time: Duration) {
        self.requests.get_or_create(&Answered { route, status: status.as_u16() }).inc();
        self.seconds.get_or_create(&[("route", route)]).observe(time.as_secs_f64());
    }

    pub fn count_list(&self, source: ListSource) {
        self.lists.get_or_create(&[("source", source.name())]).inc();
    }

    pub fn count_reload(&self, outcome: &'static str) {
        self.reloads.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// Everything, in the OpenMetrics text format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
