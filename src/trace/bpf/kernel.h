// The kernel's types, with only the fields that are read. The loader finds each field's place in the running kernel's
// BTF. A suffix after three underscores names another layout of the same type.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define FS_REQUIRES_DEV 1
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define HI_SOFTIRQ 0
#define BLOCK_SOFTIRQ 4
#define IRQ_POLL_SOFTIRQ 5
#define TASKLET_SOFTIRQ 6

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

struct file_system_type { int fs_flags; };
struct super_block { __u32 s_dev; struct file_system_type *s_type; };
struct inode { unsigned short i_mode; __u32 i_rdev; struct super_block *i_sb; };
struct file { struct inode *f_inode; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };

struct task_struct {
    unsigned int flags;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct files_struct *files;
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

struct pt_regs___x86 { unsigned long di, orig_ax; };
struct pt_regs___arm64 { __u64 orig_x0; __s32 syscallno; };

struct gendisk { char disk_name[32]; __u64 diskseq; };
struct request_queue { struct gendisk *disk; };
struct blkcg { struct cgroup_subsys_state css; };
struct blkcg_gq { struct blkcg *blkcg; };
struct bio { struct blkcg_gq *bi_blkg; };
struct request { struct request_queue *q; unsigned int cmd_flags, __data_len; struct bio *bio; };

#pragma clang attribute pop
