// Times every hard interrupt's handler and every soft interrupt.
#pragma once

#include "requests.h"

// A soft interrupt that starts later than this after a line's handler is not put down to it.
#define FOLLOWS_NS 1000000

#define NO_LINE (~0U)

// A handler or a soft interrupt that ran on a hog. The hog's gap around it gives its entry and exit.
struct interrupt_event {
    __u64 kind, entry_ns, exit_ns;
    // How often the hog has been switched out.
    __u64 switches;
    __u32 cpu, line;
};

static __always_inline void log_interrupt(struct cpu *cpu, __u32 line, __u64 entry_ns) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct interrupt_event *event = is_hog(cpu, task) ? bpf_ringbuf_reserve(&events, sizeof(*event), 0) : 0;
    if (!event)
        return;
    *event = (struct interrupt_event){
        EVENT_INTERRUPT, entry_ns, bpf_ktime_get_ns(), task->nvcsw + task->nivcsw, bpf_get_smp_processor_id(), line};
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

static __always_inline void add_to_line(struct cpu *cpu, __u32 irq, const struct line *more) {
    struct line *line = bpf_map_lookup_elem(&lines, &irq);
    if (!line) {
        cpu->totals.lost_updates += bpf_map_update_elem(&lines, &irq, more, BPF_NOEXIST) != 0;
        return;
    }
    // The kernel never runs a device's handler on two CPUs at once.
    line->count += more->count;
    line->hard_ns += more->hard_ns;
    line->billed_ns += more->billed_ns;
}

HOOK(irq_handler_entry) {
    // On arm64, the timer and the CPUs' calls to each other come this way too.
    if (((struct irqaction *)arguments[1])->flags & IRQF_PERCPU)
        return;
    cpu->state.hard.is_running = true;
    cpu->state.hard.entry_ns = cpu->state.hard.mark_ns = bpf_ktime_get_ns();
}

HOOK(irq_handler_exit) {
    __u64 now_ns = bpf_ktime_get_ns();
    __u32 irq = (__u64)arguments[0];
    // On a shared line, every device's handler is asked.
    bool was_handled = (int)(long)arguments[2];
    if (!cpu->state.hard.is_running)
        return;
    __u64 ns = now_ns - cpu->state.hard.entry_ns;
    bool is_billed = settle(cpu, &cpu->state.hard, now_ns);
    cpu->state.hard.is_running = false;
    cpu->totals.hard_ns += ns;
    cpu->state.hard_exit_ns = now_ns;
    cpu->state.last_line = irq + 1;
    if (!settings.watches && is_hog(cpu, bpf_get_current_task_btf())) {
        cpu->totals.on_hogs_count += was_handled;
        cpu->totals.on_hogs_ns += ns;
    }
    add_to_line(cpu, irq, &(struct line){.count = was_handled, .hard_ns = ns, .billed_ns = is_billed ? ns : 0});
    if (control.logs_interrupts)
        log_interrupt(cpu, irq, cpu->state.hard.entry_ns);
}

HOOK(softirq_entry) {
    // A watch times another kind only from its first completion. A busy network has very many.
    bool is_timed = !settings.watches || (__u32)(__u64)arguments[0] == BLOCK_SOFTIRQ;
    cpu->state.soft.entry_ns = cpu->state.soft.mark_ns = is_timed ? soft_clock_ns(cpu) : 0;
    cpu->state.soft_vector = (__u32)(__u64)arguments[0];
    cpu->state.preempted_ns = 0;
    cpu->state.soft.is_running = true;
}

// Only PREEMPT_RT needs this. There a soft interrupt can be switched out, and other threads' time is not its own.
HOOK(sched_switch) {
    struct task_struct *previous = arguments[1], *next = arguments[2];
    struct interrupt *soft = &cpu->state.soft;
    if (soft->is_running) {
        soft->is_running = false;
        cpu->state.preempted_thread = previous->pid;
        cpu->state.preempted_ns = soft_clock_ns(cpu);
    } else if (cpu->state.preempted_ns && cpu->state.preempted_thread == next->pid) {
        __u64 away_ns = soft_clock_ns(cpu) - cpu->state.preempted_ns;
        soft->entry_ns += soft->entry_ns ? away_ns : 0;
        soft->mark_ns += soft->mark_ns ? away_ns : 0;
        soft->is_running = true;
        cpu->state.preempted_ns = 0;
    }
}

HOOK(softirq_exit) {
    __u32 vector = (__u64)arguments[0];
    if (!cpu->state.soft.is_running)
        return;
    __u64 now_ns = cpu->state.soft.mark_ns ? soft_clock_ns(cpu) : 0, wall_ns = now_ns + cpu->totals.hard_ns;
    bool is_billed = settle(cpu, &cpu->state.soft, now_ns);
    cpu->state.soft.is_running = false;
    if (!cpu->state.soft.entry_ns || now_ns < cpu->state.soft.entry_ns)
        return;
    __u64 ns = now_ns - cpu->state.soft.entry_ns;
    cpu->totals.soft_ns += ns;
    if (settings.watches) {
        cpu->totals.unbilled_soft_ns += is_billed ? 0 : ns;
        if (control.logs_interrupts)
            log_interrupt(cpu, NO_LINE, wall_ns - ns);
        return;
    }
    if (is_hog(cpu, bpf_get_current_task_btf()))
        __sync_fetch_and_add(&cpu->totals.on_hogs_ns, ns);
    bool is_for_a_device = vector == HI_SOFTIRQ || (vector >= BLOCK_SOFTIRQ && vector <= TASKLET_SOFTIRQ);
    if (is_for_a_device && cpu->state.last_line && wall_ns - ns < cpu->state.hard_exit_ns + FOLLOWS_NS) {
        __u32 irq = cpu->state.last_line - 1;
        struct line *line = bpf_map_lookup_elem(&lines, &irq);
        if (line)
            __sync_fetch_and_add(&line->soft_ns, ns);
    }
}
