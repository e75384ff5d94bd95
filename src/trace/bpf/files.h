// Which file an inode, a descriptor or a page stands for.
#pragma once

#include "names.h"

#define MAX_PATH_DEPTH 32
#define MAX_CLIMB 8
#define STORAGE_PORTS 16
#define PORT_EPOCHS 60

// Numbers that name no file. Those of files are even too, and have FILE_IS_DIRECT added where that holds.
enum no_file {
    FILE_UNKNOWN = 0,
    FILE_IS_DIRECT = 1,
    // It has no backing device: a pipe, a socket, /proc or tmpfs.
    FILE_NOT_STORAGE = 2,
    // The server's end of a FUSE mount, of a disk or mount that is served on this machine, and of fanotify.
    FILE_FUSE_CHANNEL = 4,
    FILE_DISK_CHANNEL = 6,
    FILE_SCANNER_CHANNEL = 8,
    FILE_FIRST = 10,
};

enum naming {
    NAME_RATIONED = 1,
    // A path may lead from any directory to storage.
    NAME_ANY = 2,
};

struct file_event {
    __u64 kind, id;
    // Of its file system, or of a block device itself.
    __u64 device;
    __u64 mode, is_deleted, is_whole;
    char fs_type[16];
    // From the root of its file system.
    struct components path;
};

// The local ports of the kernel's connections to storage on this machine, each with the epoch when it was last seen.
struct storage_port {
    __u64 port, epoch;
};
MAP(storage_ports, ARRAY, STORAGE_PORTS, __u32, struct storage_port);

// Network file systems and FUSE have a backing device too, and an overlay is stacked on others.
static __always_inline bool may_be_storage(struct inode *inode) {
    unsigned int type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (type != S_IFREG && type != S_IFDIR)
        return type == S_IFBLK;
    struct super_block *block = BPF_CORE_READ(inode, i_sb);
    return BPF_CORE_READ(block, s_bdi, dev) || BPF_CORE_READ(block, s_stack_depth) ||
           BPF_CORE_READ(block, s_type, fs_flags) & FS_REQUIRES_DEV;
}

// A new file can have the address and the number of one that was just deleted.
static __always_inline __u64 id_of_inode(struct inode *inode) {
    __u64 id = mix(mix(id_of(EVENT_FILE, (__u64)inode), BPF_CORE_READ(inode, i_ino)), BPF_CORE_READ(inode, i_generation));
    return id & ~(__u64)FILE_IS_DIRECT;
}

static __always_inline struct dentry *first_name_of(struct inode *inode) {
    void *alias = BPF_CORE_READ(inode, i_dentry.first);
    struct dentry *dentry = 0;
    struct dentry___before_7 *older = 0;
    if (!alias)
        return 0;
    if (bpf_core_field_exists(dentry->d_alias))
        return alias - bpf_core_field_offset(dentry->d_alias);
    return alias - bpf_core_field_offset(older->d_u.d_alias);
}

__noinline int announce_file(__u64 id, __u64 inode_address, __u64 dentry_address) {
    struct inode *inode = (void *)inode_address;
    struct dentry *dentry = (void *)dentry_address;
    struct cpu *cpu = only_entry(&cpus);
    struct file_event *event = cpu ? announcement(cpu, id, sizeof(*event)) : 0;
    if (!event)
        return 0;
    event->kind = EVENT_FILE;
    event->id = id;
    event->mode = BPF_CORE_READ(inode, i_mode);
    event->device = (event->mode & S_IFMT) == S_IFBLK ? BPF_CORE_READ(inode, i_rdev) : BPF_CORE_READ(inode, i_sb, s_dev);
    event->is_deleted = BPF_CORE_READ(inode, i_nlink) == 0;
    event->is_whole = false;
    event->path.length = 0;
    bpf_probe_read_kernel_str(event->fs_type, sizeof(event->fs_type), BPF_CORE_READ(inode, i_sb, s_type, name));
    for (int depth = 0; depth < MAX_PATH_DEPTH && dentry; depth++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        event->is_whole = parent == dentry;
        if (parent == dentry || !add_component(&event->path, BPF_CORE_READ(dentry, d_name.name)))
            break;
        dentry = parent;
    }
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return 0;
}

// Past the ration, a directory stands for the file: the further past, the higher up.
__noinline __u64 identify_inode(__u64 inode_address, __u64 dentry_address, __u64 naming) {
    struct inode *inode = (void *)inode_address;
    struct cpu *cpu = only_entry(&cpus);
    if (!inode || !cpu)
        return FILE_UNKNOWN;
    __u64 id = id_of_inode(inode);
    if (is_announced(id))
        return id;
    if (!(naming & NAME_ANY) && !may_be_storage(inode))
        return FILE_NOT_STORAGE;
    struct dentry *dentry = dentry_address ? (void *)dentry_address : first_name_of(inode);
    bool can_climb = naming & NAME_RATIONED && dentry && (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFBLK;
    for (int height = 0; can_climb && height < MAX_CLIMB; height++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry || take_ration(&cpu->state.files, control.ration + height * (control.ration / 4)))
            break;
        dentry = parent;
        inode = BPF_CORE_READ(dentry, d_inode);
        id = id_of_inode(inode);
        if (is_announced(id))
            return id;
    }
    announce_file(id, (__u64)inode, (__u64)dentry);
    return id;
}

static __always_inline __u64 identify_dentry(struct dentry *dentry) {
    return identify_inode((__u64)BPF_CORE_READ(dentry, d_inode), (__u64)dentry, NAME_ANY);
}

// Storage's sockets must not wait for a file system when they need memory, or else they have a user in the kernel.
static __always_inline bool carries_storage(struct sock *sock) {
    if (!sock)
        return false;
    return !(BPF_CORE_READ(sock, sk_allocation) & GFP_FS) ||
           (BPF_CORE_READ(sock, sk_user_data) && BPF_CORE_READ_BITFIELD_PROBED(sock, sk_kern_sock));
}

// Null unless both ends of the connection are on this machine.
static __always_inline struct storage_port *local_port(struct sock *sock, __u16 port) {
    __u32 index = port % STORAGE_PORTS;
    if (BPF_CORE_READ(sock, __sk_common.skc_daddr) != BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr))
        return 0;
    return bpf_map_lookup_elem(&storage_ports, &index);
}

static __always_inline bool serves_storage(struct sock *sock) {
    unsigned short family = BPF_CORE_READ(sock, __sk_common.skc_family);
    struct unix_sock *local = (void *)sock;
    if (family == AF_UNIX)
        return bpf_core_field_exists(local->peer) && carries_storage(BPF_CORE_READ(local, peer));
    __u16 port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
    struct storage_port *known = port && (family == AF_INET || family == AF_INET6) ? local_port(sock, port) : 0;
    return known && known->port == port && control.epoch < known->epoch + PORT_EPOCHS;
}

static __always_inline enum no_file channel_of(struct file *file, struct inode *inode) {
    unsigned int type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (type == S_IFSOCK) {
        struct socket *socket = BPF_CORE_READ(file, private_data);
        return serves_storage(BPF_CORE_READ(socket, sk)) ? FILE_DISK_CHANNEL : FILE_NOT_STORAGE;
    }
    if (type == S_IFCHR && BPF_CORE_READ(inode, i_rdev) == FUSE_DEVICE)
        return FILE_FUSE_CHANNEL;
    __u64 name = word_at(BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if (type == S_IFCHR && name << 24 == WORD("ublkc\0\0") << 24)
        return FILE_DISK_CHANNEL;
    return name == WORD("[fanotify]") ? FILE_SCANNER_CHANNEL : FILE_NOT_STORAGE;
}

__noinline __u64 identify_file(__u64 address, __u64 naming) {
    struct file *file = (void *)address;
    if (!file)
        return FILE_UNKNOWN;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u64 id = id_of_inode(inode);
    if (!is_announced(id)) {
        // On older kernels, a mapped file of an overlay has the overlay's path and the inode of the file below.
        struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
        id = identify_inode((__u64)BPF_CORE_READ(dentry, d_inode), (__u64)dentry, naming);
    }
    if (id == FILE_NOT_STORAGE)
        return channel_of(file, inode);
    return id >= FILE_FIRST && BPF_CORE_READ(file, f_flags) & settings.direct_flags ? id + FILE_IS_DIRECT : id;
}

static __always_inline __u64 identify_descriptor(__u32 descriptor, __u64 naming) {
    struct files_struct *files = bpf_get_current_task_btf()->files;
    struct fdtable *table = files ? files->fdt : 0;
    if (!table || descriptor >= table->max_fds)
        return FILE_UNKNOWN;
    return identify_file(word_at((const void *)(BPF_CORE_READ(table, fd) + descriptor)), naming);
}

// The file that a page with this mapping caches. The low bits of a mapping mark pages of other kinds.
static __always_inline __u64 identify_mapping(struct address_space *mapping) {
    if (!mapping || (__u64)mapping & 7)
        return FILE_UNKNOWN;
    struct inode *inode = BPF_CORE_READ(mapping, host);
    // A file system's metadata is in the cache of its block device.
    if (BPF_CORE_READ(inode, i_mapping) != mapping || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
        return FILE_UNKNOWN;
    return first_name_of(inode) ? identify_inode((__u64)inode, 0, NAME_RATIONED) : FILE_UNKNOWN;
}
