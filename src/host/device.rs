//! From a file to its block devices, their drivers and their interrupt lines.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::disks::{disk_name, sysfs_name};
use super::interrupts::InterruptRow;
use super::mount_table::MINOR_BITS;
use super::mounts::unescape;
use super::{Host, list, read_text};
use crate::model::Cpu;
use crate::model::target::{DeviceStack, InterruptLine, Layer, LayerKind};
use crate::model::units::parse_cpus;

/// A guard against cycles. Real stacks are far lower.
const MAX_DEPTH: usize = 16;

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn add_once(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// The devices that a directory of links points to.
fn links_in(directory: &Path) -> Vec<PathBuf> {
    list(directory).iter().filter_map(|name| directory.join(name).canonicalize().ok()).collect()
}

fn layer_kind(block: &Path) -> LayerKind {
    let name = file_name(block);
    if block.join("partition").exists() {
        LayerKind::Partition
    } else if let Some(uuid) = read_text(&block.join("dm/uuid")) {
        let owner = uuid.split_once('-').map(|(owner, _)| owner.to_ascii_lowercase());
        LayerKind::Mapping(owner.map_or("dm".to_owned(), |owner| format!("dm-{owner}")))
    } else if let Some(level) = read_text(&block.join("md/level")) {
        LayerKind::Mapping(level)
    } else if block.join("device").canonicalize().is_ok_and(|device| file_name(&device).starts_with("nvme-subsys")) {
        LayerKind::NvmeMultipath
    } else if name.starts_with("loop") {
        LayerKind::Loop
    } else if ["ram", "zram", "nullb", "pmem"].iter().any(|prefix| name.starts_with(prefix)) {
        LayerKind::Memory
    } else {
        LayerKind::Disk
    }
}

/// Which port of its ATA controller a device is on, counted from zero.
fn ata_channel(device: &Path) -> Option<usize> {
    let number = |port: &Path| read_text(&port.join("ata_port").join(port.file_name()?).join("port_no"));
    device.ancestors().find_map(number)?.parse::<usize>().ok()?.checked_sub(1)
}

/// The hidden disks through which a multipathed NVMe namespace is reached: `nvme0c3n1` is `nvme0n1` through `nvme3`.
/// Before Linux 6.2, they alone count its traffic.
fn nvme_paths(block: &Path) -> Vec<PathBuf> {
    let name = file_name(block);
    let Some((subsystem, namespace)) = name.rsplit_once('n').filter(|_| name.starts_with("nvme")) else {
        return Vec::new();
    };
    let path_through = |controller: PathBuf| {
        let number = file_name(&controller).strip_prefix("nvme")?.to_owned();
        Some(controller.join(format!("{subsystem}c{number}n{namespace}"))).filter(|path| path.exists())
    };
    links_in(&block.join("device")).into_iter().filter_map(path_through).collect()
}

fn queues_under(block: &Path, depth: usize) -> Vec<String> {
    let below = match layer_kind(block) {
        _ if depth > MAX_DEPTH || block.join("mq").exists() => Vec::new(),
        LayerKind::Partition => block.parent().map(Path::to_owned).into_iter().collect(),
        LayerKind::NvmeMultipath => nvme_paths(block),
        _ => links_in(&block.join("slaves")),
    };
    if below.is_empty() {
        vec![disk_name(block)]
    } else {
        below.iter().flat_map(|block| queues_under(block, depth + 1)).collect()
    }
}

impl Host {
    /// What lies under the file, directory or block device at `path`.
    pub fn device_stack(&self, path: &Path) -> DeviceStack {
        self.stack_under(&self.blocks_of(path, 0))
    }

    pub fn all_disks(&self) -> DeviceStack {
        self.stack_under(&self.hardware_disks())
    }

    /// The disks that each interrupt line serves, by its label.
    pub fn disks_by_interrupt(&self) -> BTreeMap<String, Vec<String>> {
        let (rows, mut served) = (self.interrupts().unwrap_or_default().rows, BTreeMap::<_, Vec<_>>::new());
        for block in self.hardware_disks() {
            let mut stack = DeviceStack::default();
            self.descend(&block, 0, &rows, &mut stack);
            // A multipathed disk's traffic may be counted on any of its layers.
            for line in stack.interrupts {
                served.entry(line.label).or_default().extend(stack.layers.iter().map(|layer| layer.name.clone()));
            }
        }
        served
    }

    pub fn disks_on_vmbus(&self) -> Vec<String> {
        let is_on_vmbus = |block: &&PathBuf| {
            let mut stack = DeviceStack::default();
            self.descend(block, 0, &[], &mut stack);
            stack.is_on_vmbus()
        };
        self.hardware_disks().iter().filter(is_on_vmbus).map(|block| disk_name(block)).collect()
    }

    /// The disks that the requests of a block device go to. A loop device has requests of its own.
    pub fn queues_of_number(&self, major: u32, minor: u32) -> Vec<String> {
        self.block_by_number(rustix::fs::makedev(major, minor)).map(|block| queues_under(&block, 0)).unwrap_or_default()
    }

    /// By the kernel's own number.
    pub fn name_of_number(&self, number: u32) -> Option<String> {
        Some(disk_name(&self.block_by_number(rustix::fs::makedev(number >> MINOR_BITS, number % (1 << MINOR_BITS)))?))
    }

    /// The kernel's own number for a node in /dev.
    pub fn number_of_node(&self, node: &str) -> Option<u32> {
        let device = self.path(node).metadata().ok().filter(|found| found.file_type().is_block_device())?.rdev();
        Some(rustix::fs::major(device) << MINOR_BITS | rustix::fs::minor(device))
    }

    pub fn queues_of_name(&self, name: &str) -> Vec<String> {
        let block = self.path("/sys/class/block").join(sysfs_name(name)).canonicalize();
        block.map(|block| queues_under(&block, 0)).unwrap_or_default()
    }

    /// The disks directly under a device that has requests itself and passes them on, as dm-multipath does.
    pub fn slaves(&self, disk: &str) -> Vec<String> {
        links_in(&self.block_directory(disk).join("slaves")).iter().map(|block| disk_name(block)).collect()
    }

    fn hardware_disks(&self) -> Vec<PathBuf> {
        let mut blocks = links_in(&self.path("/sys/block"));
        // The hidden ones are the paths of a multipathed disk.
        blocks
            .retain(|block| block.join("device").exists() && read_text(&block.join("hidden")).as_deref() != Some("1"));
        blocks
    }

    fn stack_under(&self, blocks: &[PathBuf]) -> DeviceStack {
        let rows = self.interrupts().unwrap_or_default().rows;
        let mut stack = DeviceStack::default();
        for block in blocks {
            self.descend(block, 0, &rows, &mut stack);
        }
        stack
    }

    fn block_by_number(&self, number: u64) -> Option<PathBuf> {
        let (major, minor) = (rustix::fs::major(number), rustix::fs::minor(number));
        self.path(format!("/sys/dev/block/{major}:{minor}")).canonicalize().ok()
    }

    /// The sysfs directories of the block devices directly under `path`.
    fn blocks_of(&self, path: &Path, depth: usize) -> Vec<PathBuf> {
        let number = |found: Metadata| if found.file_type().is_block_device() { found.rdev() } else { found.dev() };
        if let Some(block) = path.metadata().ok().and_then(|found| self.block_by_number(number(found))) {
            return vec![block];
        }
        // btrfs and overlayfs give their files a device number that names no device.
        if let Some(layer) = self.overlay_layer(path).filter(|_| depth < MAX_DEPTH) {
            return self.blocks_of(&layer, depth + 1);
        }
        let mount = path.canonicalize().ok().and_then(|path| self.mount_of(&path));
        let Some(mount) = mount else { return Vec::new() };
        let source = unescape(&mount.mount_source.unwrap_or_default());
        let node = source.metadata().ok().filter(|found| source.is_absolute() && found.file_type().is_block_device());
        let block = node.and_then(|found| self.block_by_number(found.rdev()));
        let members = (mount.fs_type == "btrfs").then(|| self.btrfs_members(path, &source, block.as_deref()));
        members.flatten().unwrap_or_else(|| Vec::from_iter(block))
    }

    /// A container or an initramfs often lacks the node of `source`, and `/dev/root` never had one.
    fn btrfs_members(&self, path: &Path, source: &Path, block: Option<&Path>) -> Option<Vec<PathBuf>> {
        let all = self.path("/sys/fs/btrfs");
        let all = Vec::from_iter(list(&all).into_iter().map(|uuid| (links_in(&all.join(&uuid).join("devices")), uuid)));
        // The first word of statfs's id is two words of the UUID, joined by exclusive or.
        let id = rustix::fs::statvfs(path).ok().map(|found| found.f_fsid as u32);
        let has_id = |uuid: &str| {
            let uuid = u128::from_str_radix(&uuid.replace('-', ""), 16).ok();
            uuid.is_some_and(|uuid| Some((uuid >> 96) as u32 ^ (uuid >> 32) as u32) == id)
        };
        let name = sysfs_name(&source.strip_prefix("/dev").unwrap_or(source).to_string_lossy());
        let is_source = |member: &PathBuf| match block {
            Some(block) => member == block,
            None => {
                file_name(member) == name
                    || read_text(&member.join("dm/name")).is_some_and(|own| format!("mapper!{own}") == name)
            }
        };
        let found = all.iter().find(|(members, _)| members.iter().any(is_source));
        found.or_else(|| all.iter().find(|(_, uuid)| has_id(uuid))).map(|(members, _)| members.clone())
    }

    fn descend(&self, block: &Path, depth: usize, rows: &[InterruptRow], stack: &mut DeviceStack) {
        let (name, mut kind) = (disk_name(block), layer_kind(block));
        if depth > MAX_DEPTH || stack.layers.iter().any(|layer| layer.name == name) {
            return;
        }
        let backing_file = read_text(&block.join("loop/backing_file")).map(PathBuf::from);
        let below = match (&kind, &backing_file) {
            (LayerKind::Partition, _) => block.parent().map(Path::to_owned).into_iter().collect(),
            (_, Some(file)) => self.blocks_of(file, depth),
            (LayerKind::NvmeMultipath, _) => nvme_paths(block),
            _ => links_in(&block.join("slaves")),
        };
        if below.is_empty() && backing_file.is_some_and(|file| self.is_in_memory(&file)) {
            kind = LayerKind::Memory;
        }
        if below.is_empty() && kind == LayerKind::Disk {
            add_once(&mut stack.disks, name.clone());
            if let Ok(device) = block.join("device").canonicalize() {
                self.find_lines(&device, rows, stack);
            }
        }
        stack.layers.push(Layer { name, kind, depth });
        for block in below {
            self.descend(&block, depth + 1, rows, stack);
        }
    }

    /// Whether the file or directory at `path` lives in a file system that has no disk.
    pub fn is_in_memory(&self, path: &Path) -> bool {
        let is_memory = |name: String| ["tmpfs", "ramfs", "devtmpfs", "hugetlbfs", "rootfs"].contains(&name.as_str());
        path.metadata().is_ok_and(|found| !found.file_type().is_block_device())
            && self.filesystem_of(self.overlay_layer(path).as_deref().unwrap_or(path)).is_some_and(is_memory)
    }

    /// Climbs from `device` to the first ancestor that has interrupts, noting drivers on the way.
    fn find_lines(&self, device: &Path, rows: &[InterruptRow], stack: &mut DeviceStack) {
        let top = self.path("/sys/devices");
        for node in device.ancestors().take_while(|node| *node != top) {
            let Ok(driver) = node.join("driver").read_link().map(|link| file_name(&link)) else { continue };
            let mut labels = list(&node.join("msi_irqs"));
            if labels.is_empty() {
                labels.extend(read_text(&node.join("irq")).filter(|label| label != "0"));
            }
            // virtio over MMIO and legacy IDE have no number in sysfs, but their rows bear their name.
            let own_name = file_name(node);
            let by_name = |row: &&InterruptRow| row.name().split(", ").any(|name| name == own_name || name == driver);
            let mut found: Vec<_> = rows.iter().filter(|row| labels.contains(&row.label)).collect();
            if found.is_empty() {
                found.extend(rows.iter().filter(by_name));
                // Legacy IDE has a line for each of its two channels.
                if let Some(channel @ 0..2) = ata_channel(device).filter(|_| found.len() == 2) {
                    found = vec![found[channel]];
                }
            }
            // Above a PCI function there are only bridges, whose interrupts are not the disk's.
            let is_controller = !found.is_empty() || node.join("irq").exists();
            for row in found {
                if stack.interrupts.iter().all(|line| line.label != row.label) {
                    stack.interrupts.push(self.interrupt_line(row));
                }
            }
            add_once(&mut stack.drivers, driver);
            if is_controller {
                return;
            }
        }
    }

    pub fn cpus_of_interrupt(&self, label: &str) -> Vec<Cpu> {
        let cpus = |file: &str| parse_cpus(&self.read(format!("/proc/irq/{label}/{file}"))?).ok();
        cpus("effective_affinity_list").or_else(|| cpus("smp_affinity_list")).unwrap_or_default()
    }

    fn interrupt_line(&self, row: &InterruptRow) -> InterruptLine {
        InterruptLine { label: row.label.clone(), name: row.name(), affinity: self.cpus_of_interrupt(&row.label) }
    }

    /// The smallest unit that the device with this number can address.
    pub fn logical_block_bytes(&self, number: u64) -> Option<u64> {
        let block = self.block_by_number(number)?;
        let disk = if block.join("partition").exists() { block.parent()? } else { &block };
        read_text(&disk.join("queue/logical_block_size"))?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use crate::host::fixture::host;

    const INTERRUPTS: (&str, &str) = (
        "/proc/interrupts",
        "CPU0\n14: 1 IO-APIC 14-edge ata_piix\n20: 1 PCI-MSI 0-edge PCIe PME\n35: 1 PCI-MSI 0-edge virtio1-config\n\
         36: 1 PCI-MSI 1-edge virtio1-req.0\n40: 1 PCI-MSI 0-edge nvme0q1\n41: 1 PCI-MSI 0-edge nvme3q1\n",
    );

    fn describe(files: &[(&str, &str)], top: &str) -> (String, Vec<String>, Vec<String>, Vec<String>) {
        let (_root, host) = host(files);
        let stack = host.stack_under(&[host.path(top)]);
        let layers: Vec<_> = stack.layers.iter().map(|l| format!("{}:{}:{}", l.depth, l.name, l.kind)).collect();
        let lines = stack.interrupts.iter().map(|line| format!("{} {:?}", line.name, line.affinity)).collect();
        (layers.join(" "), stack.disks, stack.drivers, lines)
    }

    #[test]
    fn dm_crypt_on_a_partition_of_a_virtio_disk() {
        let files = [
            INTERRUPTS,
            ("/proc/irq/36/effective_affinity_list", "1\n"),
            ("/sys/devices/virtual/dm-0/dm/uuid", "CRYPT-LUKS2-abc"),
            ("/sys/devices/virtual/dm-0/slaves/vda2", "->/sys/devices/pci/virtio1/block/vda/vda2"),
            ("/sys/devices/pci/virtio1/block/vda/vda2/partition", "2"),
            ("/sys/devices/pci/virtio1/block/vda/device", "->/sys/devices/pci/virtio1"),
            ("/sys/devices/pci/virtio1/driver", "->/sys/bus/virtio_blk"),
            ("/sys/devices/pci/driver", "->/sys/bus/virtio-pci"),
            ("/sys/devices/pci/msi_irqs/35", "msix"),
            ("/sys/devices/pci/msi_irqs/36", "msix"),
        ];
        let (layers, disks, drivers, lines) = describe(&files, "/sys/devices/virtual/dm-0");
        assert_eq!(layers, "0:dm-0:dm-crypt 1:vda2:partition 2:vda:disk");
        assert_eq!(disks, ["vda"]);
        assert_eq!(drivers, ["virtio_blk", "virtio-pci"]);
        assert_eq!(lines, ["virtio1-config []", "virtio1-req.0 [1]"]);
    }

    #[test]
    fn a_multipathed_namespace_is_counted_on_its_paths_whatever_their_controllers_number() {
        let files = [
            INTERRUPTS,
            ("/sys/devices/virtual/nvme-subsys0/nvme0n1/device", "->/sys/devices/virtual/nvme-subsys0"),
            ("/sys/devices/virtual/nvme-subsys0/nvme3", "->/sys/devices/pci/nvme/nvme3"),
            ("/sys/devices/pci/nvme/nvme3/nvme0c3n1/device", "->/sys/devices/pci/nvme/nvme3"),
            ("/sys/block/nvme0n1", "->/sys/devices/virtual/nvme-subsys0/nvme0n1"),
            ("/sys/devices/pci/nvme/nvme3/nvme0c3n2/device", "->/sys/devices/pci/nvme/nvme3"),
            ("/sys/devices/pci/driver", "->/sys/bus/nvme"),
            ("/sys/devices/pci/msi_irqs/41", "msix"),
        ];
        let (layers, disks, _, lines) = describe(&files, "/sys/devices/virtual/nvme-subsys0/nvme0n1");
        assert_eq!(layers, "0:nvme0n1:nvme-multipath 1:nvme0c3n1:disk");
        assert_eq!((disks, lines), (vec!["nvme0c3n1".to_owned()], vec!["nvme3q1 []".to_owned()]));
        assert_eq!(host(&files).1.disks_by_interrupt()["41"], ["nvme0n1", "nvme0c3n1"]);
    }

    #[test]
    fn btrfs_is_found_without_its_node_in_dev() {
        for (source, disks) in [("/dev/sdzy1", &["sdzx", "sdzy"][..]), ("/dev/mapper/gone-root", &["sdzz"])] {
            let (_root, host) = host(&[
                ("/proc/self/mountinfo", &format!("1 0 0:33 / / rw - btrfs {source} rw\n")),
                ("/sys/fs/btrfs/a/devices/sdzx", "->/sys/devices/sdzx"),
                ("/sys/fs/btrfs/a/devices/sdzy1", "->/sys/devices/sdzy/sdzy1"),
                ("/sys/devices/sdzy/sdzy1/partition", "1"),
                ("/sys/fs/btrfs/b/devices/dm-0", "->/sys/devices/dm-0"),
                ("/sys/devices/dm-0/dm/name", "gone-root"),
                ("/sys/devices/dm-0/slaves/sdzz", "->/sys/devices/sdzz"),
            ]);
            assert_eq!(host.device_stack(&host.path("/")).disks, disks);
        }
    }

    #[test]
    fn each_ide_channel_has_its_own_line() {
        for (port, label) in [("1", "14"), ("2", "15")] {
            let (_root, host) = host(&[
                ("/proc/interrupts", "CPU0\n14: 1 IO-APIC 14-edge ata_piix\n15: 1 IO-APIC 15-edge ata_piix\n"),
                ("/sys/devices/pci/ata7/0:0/sda/device", "->/sys/devices/pci/ata7/0:0"),
                ("/sys/devices/pci/ata7/ata_port/ata7/port_no", port),
                ("/sys/devices/pci/driver", "->/sys/bus/ata_piix"),
            ]);
            let lines = host.stack_under(&[host.path("/sys/devices/pci/ata7/0:0/sda")]).interrupts;
            assert_eq!(lines.iter().map(|line| &line.label).collect::<Vec<_>>(), [label]);
        }
    }

    #[test]
    fn an_overlay_is_in_memory_where_the_layer_in_use_is() {
        let (_root, host) = host(
            &["/proc/self/a", "/ram/up/new", "/low/new", "/low/old", "/top/new", "/top/old"].map(|path| (path, "")),
        );
        let [ram, low, top] = ["/ram", "/low", "/top"].map(|path| host.path(path).display().to_string());
        let mounts = format!(
            "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / {ram} rw - tmpfs none rw\n\
             3 1 0:6 / {top} rw - overlay none rw,lowerdir={ram}/none:{low},upperdir={ram}/up\n"
        );
        std::fs::write(host.path("/proc/self/mountinfo"), mounts).unwrap();
        assert_eq!(
            ["/top", "/top/new", "/top/old"].map(|path| host.is_in_memory(&host.path(path))),
            [true, true, false]
        );
    }

    #[test]
    fn legacy_ide_is_found_by_name_and_a_bridge_is_never_taken_for_a_controller() {
        for (driver, lines) in [("->/sys/bus/ata_piix", vec!["ata_piix []"]), ("->/sys/bus/other", vec![])] {
            let files = [
                INTERRUPTS,
                ("/sys/devices/bridge/pci/ata1/0:0/sda/device", "->/sys/devices/bridge/pci/ata1/0:0"),
                ("/sys/devices/bridge/pci/driver", driver),
                ("/sys/devices/bridge/pci/irq", "0"),
                ("/sys/devices/bridge/driver", "->/sys/bus/pcieport"),
                ("/sys/devices/bridge/msi_irqs/20", "msi"),
            ];
            assert_eq!(describe(&files, "/sys/devices/bridge/pci/ata1/0:0/sda").3, lines);
        }
    }
}
