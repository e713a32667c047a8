//! `serve`: a run behind HTTP. It only carries questions to the library, and answers back.

mod access;
mod metrics;
mod reload;
mod request;
mod routes;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::Args;
use recgraph::{Error, Result};
use tokio::net::TcpListener;

use crate::cli::output;
use access::Access;
use metrics::Metrics;
use reload::Current;

/// How long requests under way have to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Serve {
    /// A run's folder. When the run there is replaced, the server switches to the new one
    run: PathBuf,
    /// The address to listen on. Beyond this machine, it needs a token or --no-token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port; 0 takes any free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// Answer only requests with the header `Authorization: Bearer TOKEN`
    #[arg(long, env = "RECGRAPH_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Answer anyone who can reach the server, although lists reveal what people bought
    #[arg(long, conflicts_with = "token")]
    no_token: bool,
}

/// What every request shares.
struct Server {
    current: Current,
    access: Access,
    metrics: Metrics,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let host = if self.host == "localhost" { "127.0.0.1" } else { self.host.trim_matches(['[', ']']) };
        let host: IpAddr = host
            .parse()
            .map_err(|_| Error::setting(format!("--host takes an IP address, such as 0.0.0.0, not `{host}`")))?;
        let access = Access::new(host, self.token, self.no_token)?;
        let server = Arc::new(Server { current: Current::open(&self.run)?, access, metrics: Metrics::new() });
        let watched = server.clone();
        std::thread::spawn(move || watched.current.watch(&watched.metrics));

        let address = SocketAddr::new(host, self.port);
        let served = tokio::runtime::Runtime::new().and_then(|runtime| {
            let served = runtime.block_on(listen(address, server));
            runtime.shutdown_background();
            served
        });
        served.map_err(Error::io(Path::new(&address.to_string())))
    }
}

async fn listen(address: SocketAddr, server: Arc<Server>) -> std::io::Result<()> {
    let stop = stop_signal()?;
    let listener = TcpListener::bind(address).await?;
    output::note(format!("listening on http://{}", listener.local_addr()?));
    // Answers are small, and should not wait to be joined to the next.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let (tell, told) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, routes::router(server)).with_graceful_shutdown(async { drop(told.await) });
    let overdue = async {
        stop.await;
        drop(tell);
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = serving.into_future() => served,
        () = overdue => Ok(()),
    }
}

/// Listens for the ways in which a service is told to stop, and resolves at the first.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
