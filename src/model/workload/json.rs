//! A workload in JSON. What most workloads leave alone is under `shape`, which a plain one does not have.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Map, Value, json};

use super::{RateLimit, Rates, Workload};

/// The fields that are not under `shape`, in their order.
const OUTER: [&str; 16] = [
    "target",
    "rw",
    "bs",
    "iodepth",
    "ioengine",
    "numjobs",
    "rate_iops",
    "size",
    "buffered",
    "hog",
    "io_cpus",
    "rwmixread",
    "fdatasync",
    "sqpoll",
    "iopoll",
    "setup",
];

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RateFields {
    /// Over all jobs.
    rate_iops: Option<u64>,
    /// Over all jobs, if the rate was given in bytes.
    bytes_per_s: Option<u64>,
    /// The rate, where `rate_iops` and `rwmixread` are only its nearest whole numbers.
    rates: Option<Rates>,
}

#[derive(Serialize, Deserialize)]
struct Flat {
    #[serde(flatten, with = "Workload")]
    workload: Workload,
    #[serde(flatten)]
    rate: RateFields,
}

/// Its outer fields, and those of its shape.
fn fields(workload: &Workload) -> serde_json::Result<(Map<String, Value>, Map<String, Value>)> {
    let bytes_per_s = if let Some(RateLimit::BytesPerS(bytes)) = workload.rate { Some(bytes) } else { None };
    let rate = RateFields { rate_iops: workload.rate_iops(), bytes_per_s, rates: workload.rates() };
    let all = Map::deserialize(serde_json::to_value(Flat { workload: workload.clone(), rate })?)?;
    Ok(all.into_iter().partition(|(name, _)| OUTER.contains(&name.as_str())))
}

impl Serialize for Workload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut outer, shape) = fields(self).map_err(ser::Error::custom)?;
        let (_, plain) = fields(&Self::default()).map_err(ser::Error::custom)?;
        let in_order = OUTER.into_iter().filter_map(|name| Some((name, outer.remove(name)?)));
        serializer.collect_map(in_order.chain((shape != plain).then(|| ("shape", json!(shape)))))
    }
}

impl<'de> Deserialize<'de> for Workload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut outer = Map::deserialize(deserializer)?;
        let (_, mut all) = fields(&Self::default()).map_err(de::Error::custom)?;
        if let Some(shape) = outer.remove("shape") {
            all.extend(Map::deserialize(shape).map_err(de::Error::custom)?);
        }
        all.extend(outer);
        let Flat { workload, rate } = Flat::deserialize(Value::Object(all)).map_err(de::Error::custom)?;
        let exact = rate.bytes_per_s.map(RateLimit::BytesPerS).or(rate.rates.map(RateLimit::Each));
        Ok(Self { rate: exact.or(rate.rate_iops.map(RateLimit::RequestsPerS)), ..workload })
    }
}

#[cfg(test)]
pub(super) fn arrange_schema(schema: &mut schemars::Schema) {
    let settings = schemars::generate::SchemaSettings::draft2020_12().with(|all| all.inline_subschemas = true);
    let rate = settings.into_generator().into_root_schema_for::<RateFields>();
    let all = [&*schema, &rate].into_iter().flat_map(|part| part.as_value()["properties"].as_object().unwrap().clone());
    let (mut outer, shape): (Map<_, _>, Map<_, _>) = all.partition(|(name, _)| OUTER.contains(&name.as_str()));
    outer.insert("shape".into(), json!({ "type": "object", "properties": shape }));
    schema.insert("properties".into(), outer.into());
    schema.insert("required".into(), OUTER.into_iter().filter(|&name| name != "setup").collect());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_rate_has_its_fields_and_reads_back() {
        let one_way = RateLimit::Each(Rates { reads: None, writes: Some(0.5) });
        let cases = [
            (RateLimit::RequestsPerS(7), json!([7, null, null])),
            (RateLimit::BytesPerS(3 << 20), json!([3, 3 << 20, null])),
            (one_way, json!([null, null, { "reads": null, "writes": 0.5 }])),
        ];
        for (rate, wanted) in cases {
            let workload = Workload { rate: Some(rate), ..Workload::default() };
            let written = json!(workload);
            assert_eq!(
                json!([written["rate_iops"], written["shape"]["bytes_per_s"], written["shape"]["rates"]]),
                wanted
            );
            assert_eq!(serde_json::from_value::<Workload>(written).unwrap(), workload);
        }
    }
}
