//! Which addresses a search result may lead to.
//!
//! Strangers write the links, and a worker often sits inside a private network. So a link, and every redirect
//! from it, must stay on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Url;

/// Whether IANA's registries of special-purpose addresses leave this one to the public internet.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Mapped and NAT64 addresses reach the IPv4 address that they end with.
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        // Tunnels, protocol assignments and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// The address that a URL spells out, in any notation. A host name is checked when it is resolved.
pub fn literal(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(host: &str) -> bool {
        is_public(literal(&Url::parse(&format!("http://{host}/a.jpg")).unwrap()).unwrap())
    }

    #[test]
    fn special_addresses_are_refused_in_every_notation() {
        let hosts = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 169.254.1.1 172.16.0.1 172.31.255.255 \
            192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 2130706433 0x7f.1 0177.0.0.1 \
            127.1 example.com@10.0.0.1 [::] [::1] [::10.0.0.1] [::ffff:10.0.0.1] [64:ff9b::7f00:1] [64:ff9b:1::1] \
            [2001::1] [2001:db8::1] [2002:a00:1::] [fc00::1] [fd12::1] [fe80::1] [ff02::1]";
        for host in hosts.split(' ') {
            assert!(!allows(host), "{host}");
        }
    }

    #[test]
    fn their_public_neighbours_are_not() {
        let hosts = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 198.20.0.1 223.1.1.1 \
            [::ffff:11.0.0.1] [64:ff9b::b00:1] [2001:200::1] [2a00::1]";
        for host in hosts.split(' ') {
            assert!(allows(host), "{host}");
        }
    }
}
