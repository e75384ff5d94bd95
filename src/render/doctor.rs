//! The doctor's findings.

use super::document::Document;
use super::format::{PLAIN, WARNING, count};
use super::target;
use crate::model::doctor::Diagnosis;
use crate::model::machine::MachineFacts;
use crate::model::target::TargetKind;
use crate::model::units::show_bytes;

pub fn describe(machine: &MachineFacts) -> String {
    let facts = [
        machine.kernel.as_ref().map(|kernel| format!("Linux {kernel} on {}", machine.arch)),
        Some(count(machine.online_cpu_count, "CPU")),
        machine.cpu_model.clone(),
        Some(format!("{} of memory", show_bytes(machine.memory_bytes as f64))),
        machine.virtual_machine.then(|| "a virtual machine".to_owned()),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn text(diagnosis: &Diagnosis) -> String {
    let mut page = Document::default();
    page.field("Machine", &describe(&diagnosis.machine));
    if let Some(facts) = &diagnosis.target {
        let described = match facts.kind {
            TargetKind::Scratch => format!("would be {}", target::describe(facts)),
            _ => target::describe(facts),
        };
        page.field("Target", &described);
        target::write_device(&mut page, &facts.device, usize::MAX);
    }
    page.gap();
    for check in &diagnosis.checks {
        let (style, mark) = if check.ok { (PLAIN, "ok") } else { (WARNING, "!") };
        page.hanging(style, &format!("{mark:<3}{:<16}", check.name), &check.finding);
        check.remedy.iter().for_each(|remedy| page.hanging(PLAIN, &format!("{:>19}", "Try: "), remedy));
    }
    page.text()
}
