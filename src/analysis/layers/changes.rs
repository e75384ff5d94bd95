//! Which layers differ between two points.

use strum::VariantArray;

use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::report::PointReport;
use crate::model::study::PointChanges;
use crate::model::trace::LayerChange;

/// Twelve layers are compared, so at one margin some would often seem to change.
pub const SURE_MARGINS: f64 = 1.5;

pub fn us_per_io(point: &PointReport, name: KernelLayer) -> Option<Estimate> {
    point.layers.as_ref()?.iter().find(|layer| layer.name == name)?.us_per_io
}

/// Those whose difference is clear, the largest first.
pub fn resolved(difference: impl Fn(KernelLayer) -> Option<Estimate>) -> Vec<LayerChange> {
    let all = KernelLayer::VARIANTS.iter().filter_map(|&name| Some(LayerChange { name, us_per_io: difference(name)? }));
    let mut clear =
        Vec::from_iter(all.filter(|change| change.us_per_io.value.abs() > SURE_MARGINS * change.us_per_io.margin()));
    clear.sort_by(|a, b| b.us_per_io.value.abs().total_cmp(&a.us_per_io.value.abs()));
    clear
}

/// Each traced point against the first that has its block size, or else against the first of all.
pub fn of_sweep(points: &[PointReport]) -> Vec<PointChanges> {
    let traced = || points.iter().enumerate().filter(|(_, point)| point.layers.is_some());
    let bs = |point: &PointReport| point.load.workload().map(|workload| workload.bs);
    let changes = traced().filter_map(|(point, own)| {
        let earlier = || traced().take_while(|&(other, _)| other < point);
        let (against, other) = earlier().find(|(_, other)| bs(other) == bs(own)).or(earlier().next())?;
        let difference = |name| {
            let (before, after) = (us_per_io(other, name)?, us_per_io(own, name)?);
            Estimate::new(after.value - before.value, after.margin().hypot(before.margin()))
        };
        Some(PointChanges { point, against, layers: resolved(difference) })
    });
    changes.collect()
}
