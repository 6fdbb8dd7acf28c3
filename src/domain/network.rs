//! Address ranges, and which addresses a team's HTTP steps may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::text::clip;

const MAX_RANGES: usize = 200;

/// CIDR ranges; a bare address is a range of one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Networks(Vec<IpNet>);

impl Networks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|range| range.contains(&address.to_canonical()))
    }

    pub fn ranges(&self) -> Vec<String> {
        self.0.iter().map(IpNet::to_string).collect()
    }
}

impl TryFrom<Vec<String>> for Networks {
    type Error = String;

    fn try_from(typed: Vec<String>) -> Result<Self, String> {
        if typed.len() > MAX_RANGES {
            return Err(format!("must have at most {MAX_RANGES} ranges"));
        }
        let range = |text: &str| {
            let range = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range
                .map(|range| range.trunc())
                .map_err(|_| format!("`{}` is not a range such as 10.0.0.0/8", clip(text, 60)))
        };
        typed
            .iter()
            .map(|text| text.trim())
            .filter(|text| !text.is_empty())
            .map(range)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn fixed(ranges: &str) -> Networks {
    Networks(ranges.split_whitespace().map(|range| range.parse().expect("the ranges are fixed")).collect())
}

/// Link-local ranges, and the cloud metadata services that live outside them.
static NEVER: LazyLock<Networks> =
    LazyLock::new(|| fixed("169.254.0.0/16 fe80::/10 fd00:ec2::254/128 100.100.100.200/32"));

static NOT_PUBLIC: LazyLock<Networks> = LazyLock::new(|| {
    fixed(
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16
         198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
         ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20",
    )
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BlockedAddress {
    #[error("{0} is a link-local or metadata address, which no setting allows")]
    Never(IpAddr),
    #[error("{0} is not a public address; an admin can allow it in the setting egress.allowedNetworks")]
    NotPublic(IpAddr),
}

pub fn check_egress(address: IpAddr, allowed: &Networks) -> Result<(), BlockedAddress> {
    let address = match address.to_canonical() {
        IpAddr::V6(v6) => carried_ipv4(v6).map_or(address, IpAddr::V4),
        v4 => v4,
    };
    if NEVER.contains(address) {
        Err(BlockedAddress::Never(address))
    } else if NOT_PUBLIC.contains(address) && !allowed.contains(address) {
        Err(BlockedAddress::NotPublic(address))
    } else {
        Ok(())
    }
}

/// NAT64 and 6to4 addresses lead to the IPv4 address written inside them.
fn carried_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some((u32::from(high) << 16 | u32::from(low)).into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(address: &str, allowed: &str) -> Result<(), BlockedAddress> {
        check_egress(address.parse().unwrap(), &fixed(allowed))
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        for public in ["93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822"] {
            assert_eq!(check(public, ""), Ok(()), "{public}");
        }
        for private in [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "255.255.255.255",
            "::1",
            "::",
            "fd12::1",
            "::ffff:10.0.0.1",
            "2002:a00:1::",
        ] {
            assert!(matches!(check(private, ""), Err(BlockedAddress::NotPublic(_))), "{private}");
        }
    }

    #[test]
    fn the_setting_opens_private_ranges_but_never_link_local() {
        assert_eq!(check("::ffff:10.0.0.1", "10.0.0.0/8"), Ok(()));
        for blocked in ["169.254.169.254", "fe80::1", "::ffff:169.254.0.1", "64:ff9b::a9fe:a9fe"] {
            assert!(matches!(check(blocked, "0.0.0.0/0 ::/0"), Err(BlockedAddress::Never(_))), "{blocked}");
        }
    }
}
