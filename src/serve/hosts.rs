//! Which names the server answers to. A web page can point its own name at this machine, and then read what a browser
//! fetches from that name.

use std::net::IpAddr;

use hyper::http::uri::Authority;

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// `host` is as a request gives it. Its port is not judged, since a tunnel changes that.
pub fn is_allowed_host(host: &str, listening_on: IpAddr, configured: &[&str]) -> bool {
    if !is_loopback(listening_on) && configured.is_empty() {
        return true;
    }
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_end_matches('.');
    let is_name = |known: &str| known.trim_end_matches('.').eq_ignore_ascii_case(name);
    is_name("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
        || configured.iter().copied().any(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_loopback_only_its_names_and_those_configured_are_answered() {
        let own = ["localhost", "LocalHost.:80", "127.0.0.1:9847", "127.8.9.1", "[::1]:9847", "DB1.example:443"];
        let foreign = ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:9847", "0.0.0.0", "", "a b"];
        for address in ["127.0.0.1", "::1", "::ffff:127.0.0.1"] {
            let is_allowed = |host| is_allowed_host(host, address.parse().unwrap(), &["db1.example"]);
            assert_eq!(own.map(is_allowed), [true; 6]);
            assert_eq!(foreign.map(is_allowed), [false; 6]);
            assert!(!is_allowed_host("db1.example", address.parse().unwrap(), &[]));
        }
    }

    #[test]
    fn elsewhere_any_name_is_answered_unless_some_are_configured() {
        let everywhere = IpAddr::from([0; 4]);
        assert!(is_allowed_host("db2.example", everywhere, &[]));
        assert!(!is_allowed_host("db2.example", everywhere, &["db1.example"]));
    }
}
