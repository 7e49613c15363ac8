use std::net::SocketAddr;

use axum::routing::post;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Barrier, oneshot};
use tokio::task::JoinHandle;

use super::*;
use crate::server::tls::{ServingKey, server_config};
use crate::writes::authority::{Authority, certificate::Certificate};

const SOON: Duration = Duration::from_millis(100);
const NEVER: Duration = Duration::from_secs(3600);
const PATIENT: Limits = Limits { grace: SOON, greeting: NEVER, request: NEVER, idle: NEVER, finish: NEVER, ..LIMITS };
const ECHO: &str = "POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\n\r\nhi!";
const HOLD: &str = "POST /hold HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\n\r\nhi!";
/// Nothing, half the headers, and half the body.
const STALLS: [&str; 3] = ["", ECHO.split_at(25).0, ECHO.split_at(ECHO.len() - 1).0];

struct Running {
    address: SocketAddr,
    draining: watch::Sender<bool>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
    /// `/hold` waits here twice: to show that it has the request, and for leave to answer.
    hold: Arc<Barrier>,
}

async fn start(limits: Limits, tls: Option<Arc<rustls::ServerConfig>>) -> Running {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let hold = Arc::new(Barrier::new(2));
    let held = hold.clone();
    let router = axum::Router::new().route("/echo", post(async |body: String| body)).route(
        "/hold",
        post(move |body: String| async move {
            held.wait().await;
            held.wait().await;
            body
        }),
    );
    let ((draining, drains), (stop, stopped)) = (watch::channel(false), oneshot::channel());
    let task = tokio::spawn(serve_within(limits, listener, tls, router, drains, stopped.map(drop)));
    Running { address, draining, stop, task, hold }
}

impl Running {
    async fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(30), work).await.expect("it never happened")
}

/// Reads one answer, and tells whether it keeps the connection alive.
async fn answered(stream: &mut (impl AsyncRead + Unpin)) -> bool {
    let mut text = String::new();
    while !text.ends_with('!') {
        text.push(in_time(stream.read_u8()).await.expect("closed without an answer").into());
    }
    assert!(text.starts_with("HTTP/1.1 200"), "{text}");
    !text.contains("connection: close")
}

async fn ask(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> bool {
    stream.write_all(ECHO.as_bytes()).await.unwrap();
    answered(stream).await
}

async fn is_closed(stream: &mut TcpStream) -> bool {
    in_time(stream.read_u8()).await.is_err()
}

#[tokio::test]
async fn serves_tls_past_silent_and_plain_text_clients() {
    let now = jiff::Timestamp::now();
    let leaf = Authority::generate(now).unwrap().sign(&["127.0.0.1".into()], now).unwrap();
    let key = Arc::new(ServingKey::default());
    key.set(leaf.certificate_pem.as_bytes(), leaf.key_pem.as_bytes()).unwrap();
    let server = start(Limits { connections: 1, ..PATIENT }, Some(server_config(key, None).unwrap())).await;
    let (_plain, mut silent) = (server.send(ECHO).await, server.send("").await);

    let mut roots = RootCertStore::empty();
    roots.add(Certificate::read_all(leaf.issuer_pem.as_bytes()).unwrap().remove(0).der).unwrap();
    let client = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let mut client =
        client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    client.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let connector = tokio_rustls::TlsConnector::from(Arc::new(client));
    let mut stream = in_time(connector.connect(server.address.ip().into(), server.send("").await)).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"http/1.1"[..]));
    assert!(ask(&mut stream).await && ask(&mut stream).await);
    assert!(is_closed(&mut silent).await);
}

#[tokio::test]
async fn stalled_clients_make_room_but_idle_and_working_ones_stay() {
    for stall in STALLS {
        let server = start(Limits { connections: 6, kept_alive: 4, ..PATIENT }, None).await;
        let mut idle = server.send("").await;
        assert!(ask(&mut idle).await);
        let mut working = server.send(HOLD).await;
        in_time(server.hold.wait()).await;
        let mut stalled = Vec::new();
        for _ in 0..12 {
            stalled.push(server.send(stall).await);
        }

        assert!(ask(&mut server.send("").await).await);
        assert!(is_closed(&mut stalled[0]).await);
        assert!(ask(&mut idle).await);
        server.hold.wait().await;
        assert!(answered(&mut working).await);
    }
}

#[tokio::test]
async fn idle_connections_cannot_take_every_place() {
    let server = start(Limits { connections: 3, kept_alive: 2, ..PATIENT }, None).await;
    let mut streams = Vec::new();
    for number in 0..8 {
        streams.push(server.send("").await);
        assert_eq!(ask(&mut streams[number]).await, number < 2);
    }
    assert!(ask(&mut streams[0]).await && ask(&mut streams[1]).await);
}

#[tokio::test]
async fn stalled_clients_time_out_while_an_idle_one_stays() {
    let server = start(Limits { greeting: 5 * SOON, request: 5 * SOON, ..PATIENT }, None).await;
    let mut idle = server.send(ECHO).await;
    assert!(answered(&mut idle).await);
    for mut stalled in futures::future::join_all(STALLS.map(|stall| server.send(stall))).await {
        assert!(is_closed(&mut stalled).await);
    }
    assert!(ask(&mut idle).await);
    idle.write_all(STALLS[2].as_bytes()).await.unwrap();
    assert!(is_closed(&mut idle).await, "a slow body has its own deadline");
}

#[tokio::test]
async fn an_idle_connection_ends_at_last() {
    let server = start(Limits { idle: SOON, ..PATIENT }, None).await;
    let mut idle = server.send(ECHO).await;
    assert!(answered(&mut idle).await);
    assert!(is_closed(&mut idle).await);
}

#[tokio::test]
async fn draining_closes_a_connection_only_with_an_answer() {
    let server = start(PATIENT, None).await;
    let mut stream = server.send("").await;
    assert!(ask(&mut stream).await);
    server.draining.send_replace(true);
    assert!(!ask(&mut server.send("").await).await);
    assert!(!ask(&mut stream).await);
    assert!(is_closed(&mut stream).await);
}

#[tokio::test]
async fn a_stop_finishes_what_is_in_flight() {
    let server = start(Limits { grace: NEVER, ..PATIENT }, None).await;
    let (mut newcomer, mut idle, mut working) =
        (server.send("").await, server.send(ECHO).await, server.send(HOLD).await);
    assert!(answered(&mut idle).await);
    in_time(server.hold.wait()).await;

    server.stop.send(()).unwrap();
    assert!(is_closed(&mut idle).await);
    assert!(!ask(&mut newcomer).await);
    assert!(!server.task.is_finished());
    server.hold.wait().await;
    assert!(!answered(&mut working).await);
    in_time(server.task).await.unwrap();
}

#[tokio::test]
async fn a_stop_gives_up_on_a_request_that_hangs() {
    let server = start(Limits { finish: SOON, ..PATIENT }, None).await;
    let mut working = server.send(HOLD).await;
    in_time(server.hold.wait()).await;
    server.stop.send(()).unwrap();
    in_time(server.task).await.unwrap();
    assert!(is_closed(&mut working).await);
}
