//! Values that flags and the configuration file spell alike, each with its range.

use std::net::{Ipv4Addr, SocketAddr};

use serde::de::{self, Deserialize, Deserializer};

use crate::model::units::{self, MIB, MILLISECOND_NS, SECOND_NS};

macro_rules! spelled {
    ($name:ident($type:ty), $parse:expr) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(pub $type);

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let parse: fn(&str) -> Result<$type, String> = $parse;
                parse(text).map(Self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(AsText)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

fn within<T: PartialOrd>(value: T, least: T, most: T, expected: &str) -> Result<T, String> {
    if least <= value && value <= most { Ok(value) } else { Err(format!("expected {expected}")) }
}

spelled!(Address(SocketAddr), |text| {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse::<u16>();
    let on_loopback = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or(text.parse()).map_err(|_| "expected a port, or an address such as 0.0.0.0:9847".to_owned())
});
spelled!(HostName(String), |text| {
    let is_ipv6 = text.starts_with('[') && format!("{text}:0").parse::<SocketAddr>().is_ok();
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if is_name || is_ipv6 { Ok(text.to_owned()) } else { Err("expected a host's name, without a port".to_owned()) }
});
spelled!(Cap(u64), |text| within(units::parse_size(text)?, MIB, u64::MAX, "a size of at least 1M"));
spelled!(Share(f64), |text| within(units::parse_percent(text)?, 0.01, 1.0, "a percentage from 1 to 100"));
spelled!(Every(u64), |text| within(units::parse_duration_ns(text)?, SECOND_NS, u64::MAX, "at least 1s"));
spelled!(Runtime(u64), |text| {
    within(units::parse_duration_ns(text)?, 100 * MILLISECOND_NS, 300 * SECOND_NS, "a time from 100ms to 5m")
});
spelled!(BlockSize(u64), |text| {
    let bytes = units::parse_size(text)?;
    within(if bytes.is_multiple_of(512) { bytes } else { 0 }, 512, 16 * MIB, "a multiple of 512 bytes, up to 16M")
});
spelled!(Rate(u64), |text| within(
    text.trim().parse().unwrap_or(0),
    1,
    10_000_000,
    "a whole number from 1 to 10000000"
));

struct AsText;

impl de::Visitor<'_> for AsText {
    type Value = String;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}
