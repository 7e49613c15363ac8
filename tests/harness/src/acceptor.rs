//! A loopback port whose connections each get a thread, until it is dropped.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::Port;

pub(crate) struct Acceptor {
    port: Port,
    closed: Arc<AtomicBool>,
}

impl Acceptor {
    pub fn start(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> Self {
        let (port, closed) = (Port::reserve(), Arc::new(AtomicBool::new(false)));
        let listener = TcpListener::bind(port.address()).expect("cannot listen on a reserved port");
        let is_closed = closed.clone();
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)).flatten() {
                _ = stream.set_nodelay(true);
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        Self { port, closed }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for a connection.
        _ = TcpStream::connect(self.address());
    }
}
