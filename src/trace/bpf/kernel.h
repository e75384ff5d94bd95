// The kernel's types, with only the fields that are read. The loader finds each field's place in the running kernel's
// BTF. A suffix after three underscores names another layout of the same type.
#pragma once

#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000
#define S_IFMT 0170000
#define S_IFCHR 0020000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define S_IFLNK 0120000
#define S_IFSOCK 0140000
#define FS_REQUIRES_DEV 1
#define AT_FDCWD (-100)
#define MAP_ANONYMOUS 0x20
#define FUSE_DEVICE (10 << 20 | 229)
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define GFP_FS 0x80
#define SCHED_IDLE 5
#define IRQF_PERCPU 0x400
#define TS_COMPAT 2
#define PSR_MODE32_BIT 0x10
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define HI_SOFTIRQ 0
#define BLOCK_SOFTIRQ 4
#define IRQ_POLL_SOFTIRQ 5
#define TASKLET_SOFTIRQ 6

enum { IORING_OP_READV = 1, IORING_OP_WRITEV, IORING_OP_FSYNC, IORING_OP_READ_FIXED, IORING_OP_WRITE_FIXED };
enum { IORING_OP_READ = 22, IORING_OP_WRITE };

enum cgroup_subsys_id { cpu_cgrp_id, cpuacct_cgrp_id, io_cgrp_id, memory_cgrp_id, pids_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node { const char *name; __u64 id; };
struct cgroup_root { int hierarchy_id; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct cgroup { struct cgroup_subsys_state self; int level; struct kernfs_node *kn; struct cgroup_root *root; };
struct css_set { struct cgroup_subsys_state *subsys[1]; struct cgroup *dfl_cgrp; };

struct ns_common { unsigned int inum; };
struct pid_namespace { struct ns_common ns; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { unsigned int level; struct upid numbers[1]; };

struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct file_system_type { const char *name; int fs_flags; };
struct backing_dev_info { void *dev; };
struct super_block { __u32 s_dev; struct file_system_type *s_type; struct backing_dev_info *s_bdi; int s_stack_depth; };
struct address_space { struct inode *host; };
struct inode {
    unsigned short i_mode;
    unsigned int i_nlink;
    __u32 i_rdev, i_generation;
    unsigned long i_ino;
    struct super_block *i_sb;
    struct address_space *i_mapping;
    struct hlist_head i_dentry;
    char *i_link;
};
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; struct inode *d_inode; struct hlist_node d_alias; };
struct dentry___before_7 { union { struct hlist_node d_alias; } d_u; };
struct path { void *mnt; struct dentry *dentry; };
struct file { struct inode *f_inode; struct path f_path; unsigned int f_flags; void *private_data; };
struct fs_struct { struct path root, pwd; };
struct saved { struct path link; };
struct nameidata { unsigned int depth; struct saved *stack; };
struct mm_struct { unsigned long arg_start; };
struct vm_area_struct { struct file *vm_file; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };

struct task_io_accounting { __u64 syscr, syscw; };
struct thread_info { __u32 status; };
struct task_struct {
    struct thread_info thread_info;
    unsigned int flags, policy;
    unsigned long nvcsw, nivcsw;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct task_io_accounting ioac;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct nameidata *nameidata;
    void *worker_private;
};
struct task_struct___before_5_17 { int *set_child_tid; };
struct kthread { void *data; struct cgroup_subsys_state *blkcg_css; };
struct workqueue_struct { char name[24]; };
struct pool_workqueue { struct workqueue_struct *wq; };
struct work_struct { void *func; };
struct worker { struct work_struct *current_work; struct pool_workqueue *current_pwq; char desc[24]; };
struct delayed_work { struct work_struct work; };
struct bdi_writeback { struct delayed_work dwork; struct cgroup_subsys_state *memcg_css; };

struct pt_regs___x86 { unsigned long di, si, dx, r10, r8, orig_ax; };
struct pt_regs___arm64 { __u64 regs[31], pstate, orig_x0; __s32 syscallno; };
struct bpf_perf_event_data { __u64 sample_period, addr; };
struct irqaction { unsigned int flags; };

struct io_cqe { __s32 res; };
struct io_kiocb { struct file *file; __u8 opcode; struct io_cqe cqe; };

struct sock_common { __be32 skc_daddr, skc_rcv_saddr; __be16 skc_dport; __u16 skc_num; unsigned short skc_family; };
struct sock { struct sock_common __sk_common; unsigned int sk_allocation; __u8 sk_kern_sock : 1; void *sk_user_data; };
struct unix_sock { struct sock *peer; };
struct socket { struct sock *sk; };

struct gendisk { char disk_name[32]; __u64 diskseq; };
struct request_queue { struct gendisk *disk; };
struct blkcg { struct cgroup_subsys_state css; };
struct blkcg_gq { struct blkcg *blkcg; };
struct page { struct address_space *mapping; };
struct bio_vec { struct page *bv_page; };
struct bio { struct blkcg_gq *bi_blkg; struct bio_vec *bi_io_vec; };
struct request { struct request_queue *q; unsigned int cmd_flags, __data_len; __u64 __sector; struct bio *bio; };

#pragma clang attribute pop
