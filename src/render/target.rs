//! A target and the hardware under it.

use super::document::Document;
use crate::model::target::{DeviceStack, InterruptLine, LayerKind, TargetFacts, TargetKind};
use crate::model::units::{show_cpus, show_size};

pub fn describe(target: &TargetFacts) -> String {
    let (path, size) = (&target.path, show_size(target.size));
    let filesystem = target.filesystem.as_ref().map_or(String::new(), |name| format!(" on {name}"));
    match target.kind {
        TargetKind::Scratch => format!("a scratch file in {path} ({size}{filesystem})"),
        TargetKind::File => format!("{path} ({size}{filesystem})"),
        TargetKind::BlockDevice => format!("{path} ({size} block device)"),
        TargetKind::Zero => path.clone(),
        TargetKind::AllDisks => "any disk".to_owned(),
    }
}

fn layers(device: &DeviceStack) -> String {
    let mut text = String::new();
    for (index, layer) in device.layers.iter().enumerate() {
        if let Some(above) = index.checked_sub(1) {
            text += if layer.depth > device.layers[above].depth { " on " } else { ", " };
        }
        text += &layer.name;
        if layer.kind != LayerKind::Disk {
            text += &format!(" ({})", layer.kind);
        }
    }
    text
}

fn line(line: &InterruptLine) -> String {
    let cpus = if line.affinity.is_empty() { String::new() } else { format!(" (CPU {})", show_cpus(&line.affinity)) };
    format!("{} {}{cpus}", line.label, line.name)
}

/// `most_lines` bounds the list, since an NVMe disk has a line for each CPU.
pub fn write_device(page: &mut Document, device: &DeviceStack, most_lines: usize) {
    if device.layers.is_empty() {
        return page.field("Device", "none that iotoll can see");
    }
    let drivers = if device.drivers.is_empty() { "unknown".to_owned() } else { device.drivers.join(" on ") };
    page.field("Device", &format!("{}; driver {drivers}", layers(device)));
    let mut lines: Vec<String> = device.interrupts.iter().take(most_lines).map(line).collect();
    if device.interrupts.len() > most_lines {
        lines.push(format!("and {} more", device.interrupts.len() - most_lines));
    }
    page.field("IRQ lines", &if lines.is_empty() { "unknown".to_owned() } else { lines.join(", ") });
}
