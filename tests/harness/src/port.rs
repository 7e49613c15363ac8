//! Loopback ports that no other control plane, in this process or another, is about to use.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
const RANGE: Range<u16> = 15000..30000;

/// A TCP port, reserved for as long as this value lives.
pub struct Port {
    pub number: u16,
    /// The UDP port of the same number is the lock: exclusive across processes, and freed however they end.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let offset = RandomState::new().hash_one(()) as usize % RANGE.len();
        RANGE.cycle().skip(offset).take(RANGE.len()).find_map(Self::claim).expect("no free port on loopback")
    }

    fn claim(number: u16) -> Option<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _claim: claim })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
