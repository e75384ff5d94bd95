//! The daemon's HTTP endpoint. It only reads, and no client can hold it up.

mod hosts;
mod look_back;
mod routes;
mod source;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

pub use self::hosts::is_allowed_host;
pub use self::source::Source;

/// One more ends the oldest, so idle clients cannot keep an honest one out.
const MAX_CONNECTIONS: u64 = 256;
const MAX_HEADER_BYTES: usize = 16 << 10;
const HEADER_TIME: Duration = Duration::from_secs(5);
const CONNECTION_TIME: Duration = Duration::from_secs(15);

pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
}

async fn converse(stream: TcpStream, peer: IpAddr, source: Arc<dyn Source>) {
    let service = service_fn(|request: hyper::Request<_>| {
        let source = source.clone();
        async move { Ok::<_, Infallible>(routes::answer(&request.into_parts().0, peer, source).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(MAX_HEADER_BYTES);
    http.keep_alive(false).half_close(true);
    let _ = tokio::time::timeout(CONNECTION_TIME, http.serve_connection(TokioIo::new(stream), service)).await;
}

impl Server {
    pub fn bind(address: std::net::SocketAddr) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
        let listener = runtime.block_on(async {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(1024)
        })?;
        Ok(Self { runtime, listener })
    }

    pub fn address(&self) -> io::Result<std::net::SocketAddr> {
        self.listener.local_addr()
    }

    /// Shutting this down stops the listening, whatever other threads do.
    pub fn socket(&self) -> io::Result<std::os::fd::OwnedFd> {
        std::os::fd::AsFd::as_fd(&self.listener).try_clone_to_owned()
    }

    /// `max_files` is the process's limit, half of which is left for its other work.
    pub fn run(self, source: Arc<dyn Source>, max_files: u64) -> ! {
        let most = MAX_CONNECTIONS.min(max_files / 2) as usize;
        self.runtime.block_on(async {
            let mut open = VecDeque::<JoinHandle<()>>::new();
            loop {
                let accepted = self.listener.accept().await;
                open.retain(|task| !task.is_finished());
                if (accepted.is_err() || open.len() >= most)
                    && let Some(oldest) = open.pop_front()
                {
                    oldest.abort();
                }
                match accepted {
                    Ok((stream, peer)) => open.push_back(tokio::spawn(converse(stream, peer.ip(), source.clone()))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
                // A request that is ready gets its answer before a flood can push it out.
                tokio::task::yield_now().await;
            }
        })
    }
}
