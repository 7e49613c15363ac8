//! One address in front of several replicas, as a Service is.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, thread};

use crate::acceptor::Acceptor;
use crate::process::lock;
use crate::{Guard, wait_until};

const PROBE_EVERY: Duration = Duration::from_millis(200);

/// Hands each new connection to the next replica whose `/readyz` passes. Open connections stay where they are.
///
/// ```no_run
/// # use prune_guard_harness::{Balancer, Scene, SceneOptions};
/// let balancer = Balancer::start();
/// let values = serde_json::json!({"webhook": {"url": balancer.url()}});
/// let options = SceneOptions { values, no_guard: true, ..SceneOptions::default() };
/// let scene = Scene::start_with("target/debug/prune-guard", options);
/// let second = scene.replica(&[]);
/// for replica in [&scene.guard, &second] {
///     balancer.add(replica);
///     replica.start();
/// }
/// balancer.await_ready(2);
/// scene.await_called();
/// ```
pub struct Balancer {
    acceptor: Acceptor,
    endpoints: Arc<Mutex<Endpoints>>,
}

#[derive(Default)]
struct Endpoints {
    all: Vec<Endpoint>,
    turn: usize,
    misdirected: usize,
    open: Vec<Weak<TcpStream>>,
}

struct Endpoint {
    address: SocketAddr,
    ready: bool,
}

impl Balancer {
    pub fn start() -> Self {
        let endpoints = Arc::new(Mutex::new(Endpoints::default()));
        let shared = endpoints.clone();
        Self { acceptor: Acceptor::start(move |client| forward(client, &shared)), endpoints }
    }

    pub fn address(&self) -> SocketAddr {
        self.acceptor.address()
    }

    /// For the chart value `webhook.url`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address())
    }

    /// Follows this replica from now on, running or not, until it is dropped.
    pub fn add(&self, replica: &Guard) {
        let admin = Arc::downgrade(&replica.admin);
        let mut endpoints = lock(&self.endpoints);
        let place = endpoints.all.len();
        endpoints.all.push(Endpoint { address: replica.address(), ready: false });
        let endpoints = Arc::downgrade(&self.endpoints);
        thread::spawn(move || {
            while let Some(endpoints) = endpoints.upgrade() {
                let probe = admin.upgrade().map(|admin| admin.send("GET", "/readyz", &[], b""));
                lock(&endpoints).all[place].ready = matches!(&probe, Some(Ok(reply)) if reply.is_ok());
                if probe.is_none() {
                    return;
                }
                thread::sleep(PROBE_EVERY);
            }
        });
    }

    /// Waits until exactly this many replicas get connections.
    #[track_caller]
    pub fn await_ready(&self, count: usize) {
        wait_until(&format!("{count} ready replicas behind the balancer"), || {
            lock(&self.endpoints).all.iter().filter(|endpoint| endpoint.ready).count() == count
        });
    }

    /// How often a replica that still counted as ready took no connection. The next one got it, where a Service would
    /// have failed the call.
    pub fn misdirected(&self) -> usize {
        lock(&self.endpoints).misdirected
    }

    /// Closes every open connection, so that the next call makes a new handshake, with the next replica.
    pub fn disconnect(&self) {
        for stream in lock(&self.endpoints).open.drain(..).filter_map(|stream| stream.upgrade()) {
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.disconnect();
    }
}

impl Endpoints {
    fn connect(&mut self) -> Option<TcpStream> {
        for _ in 0..self.all.len() {
            self.turn = (self.turn + 1) % self.all.len();
            let endpoint = &self.all[self.turn];
            match endpoint.ready.then(|| TcpStream::connect_timeout(&endpoint.address, Duration::from_secs(2))) {
                Some(Ok(stream)) => return Some(stream),
                Some(Err(_)) => self.misdirected += 1,
                None => {}
            }
        }
        None
    }
}

fn forward(client: TcpStream, endpoints: &Mutex<Endpoints>) {
    let client = Arc::new(client);
    let replica = {
        let mut endpoints = lock(endpoints);
        endpoints.open.retain(|stream| stream.strong_count() > 0);
        endpoints.open.push(Arc::downgrade(&client));
        endpoints.connect()
    };
    let Some(replica) = replica else { return };
    _ = replica.set_nodelay(true);
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(&client, &replica));
        pump(&replica, &client);
    });
}
