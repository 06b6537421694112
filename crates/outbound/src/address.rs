//! Which IP addresses are on the public internet, after IANA's special-purpose registries.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Networks as (first address, prefix length).
const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),        // this host
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's platform services, which only look public
    ([169, 254, 0, 0], 16),   // link-local, with the clouds' metadata services
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarking
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let holds =
        |&(first, length): &([u8; 4], u32)| (address.to_bits() ^ u32::from_be_bytes(first)) >> (32 - length) == 0;
    !SPECIAL_V4.iter().any(holds)
}

/// An address that stands for an IPv4 address is judged as that one.
fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] => embedded(high, low), // IPv4-mapped
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => embedded(high, low), // NAT64
        [0x2002, high, low, ..] => embedded(high, low),            // 6to4
        [0x2001, ..0x200, ..] => false,                            // protocol assignments, with Teredo
        [0x2001, 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,     // documentation
        [0x2000..0x4000, _, _, _, 0 | 0x200, 0x5efe, high, low] => embedded(high, low), // ISATAP
        [0x2000..0x4000, ..] => true,                              // global unicast
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn judge(addresses: &str, public: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), public, "{address}");
        }
    }

    #[test]
    fn special_addresses_are_not_public() {
        judge("0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16", false);
        judge("169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1", false);
        judge(
            "255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:0:8.8.8.8 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1",
            false,
        );
        judge("64:ff9b:1::8.8.8.8 100::1 2001::1 2001:db8::1 3fff::1 5f00::1 2606:4700::5efe:10.0.0.1", false);
    }

    #[test]
    fn their_neighbours_are_public() {
        judge("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0", true);
        judge("192.0.1.1 198.20.0.0 223.255.255.255 2001:200::1 2001:4860:4860::8888 2606:4700::1111", true);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_ipv4_address_is_judged_the_same_inside_an_ipv6_one(bits: u32) {
            let wide = u128::from(bits);
            for wrapped in [0xffff << 32 | wide, 0x0064_ff9b << 96 | wide, 0x2002 << 112 | wide << 80 | 1] {
                prop_assert_eq!(is_public_v6(wrapped.into()), is_public_v4(bits.into()));
            }
        }
    }
}
