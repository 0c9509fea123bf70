// Machine code for the tests of its reader. Each piece is loaded at 0x10000.
#pragma once

#include <stdint.h>

// clang-format off

// A resume function with its index at 32. Case 0 stores 1; case 1 loops on a call, and stores 2.
static const uint8_t x86_resume[] = {
    0x53, // 00: push %rbx
    0x48, 0x89, 0xfb, // 01: mov %rdi, %rbx
    0x0f, 0xb6, 0x47, 0x20, // 04: movzbl 32(%rdi), %eax
    0x48, 0x8d, 0x15, 0x25, 0x00, 0x00, 0x00, // 08: lea table(%rip), %rdx
    0x48, 0x63, 0x04, 0x82, // 0f: movslq (%rdx,%rax,4), %rax
    0x48, 0x01, 0xd0, // 13: add %rdx, %rax
    0xff, 0xe0, // 16: jmp *%rax
    0xb8, 0x01, 0x00, 0x00, 0x00, // 18: zero: mov $1, %eax
    0xeb, 0x10, // 1d: jmp store
    0xff, 0x53, 0x10, // 1f: one: call *16(%rbx)
    0x85, 0xc0, // 22: test %eax, %eax
    0x75, 0xf9, // 24: jne one
    0x48, 0x89, 0x5b, 0x18, // 26: movq %rbx, 24(%rbx)
    0xb8, 0x02, 0x00, 0x00, 0x00, // 2a: mov $2, %eax
    0x88, 0x43, 0x20, // 2f: store: mov %al, 32(%rbx)
    0x5b, // 32: pop %rbx
    0xc3, // 33: ret
    0xe4, 0xff, 0xff, 0xff, // 34: table: .long zero - table
    0xeb, 0xff, 0xff, 0xff, // 38: .long one - table
    0xff, 0xef, 0xff, 0xff, // 3c: .long -1 - 0x1000
};

// The same. Another function's table follows its own, with entries that would fit it too.
static const uint32_t arm_resume[] = {
    0xd503233f, // 00: paciasp
    0xa9be7bfd, // 04: stp x29, x30, [sp, #-32]!
    0xf9000bf3, // 08: str x19, [sp, #16]
    0xaa0003f3, // 0c: mov x19, x0
    0x90000009, // 10: adrp x9, table
    0x39408008, // 14: ldrb w8, [x0, #32]
    0x91017129, // 18: add x9, x9, :lo12:table
    0x1000008a, // 1c: adr x10, zero
    0x3868692b, // 20: ldrb w11, [x9, x8]
    0x8b0b094a, // 24: add x10, x10, x11, lsl #2
    0xd61f0140, // 28: br x10
    0x52800028, // 2c: zero: mov w8, #1
    0x14000006, // 30: b store
    0xf9400a68, // 34: one: ldr x8, [x19, #16]
    0xd63f0100, // 38: blr x8
    0x35ffffc0, // 3c: cbnz w0, one
    0xa9014e7f, // 40: stp xzr, x19, [x19, #16]
    0x52800048, // 44: mov w8, #2
    0x39008268, // 48: store: strb w8, [x19, #32]
    0xf9400bf3, // 4c: ldr x19, [sp, #16]
    0xa8c27bfd, // 50: ldp x29, x30, [sp], #32
    0xd65f0bff, // 54: retaa
    0x50000020, // 58: adr x0, table + 2
    0x01010200, // 5c: table: .byte 0, 2, 1, 1
};

// Arithmetic on constants.
static const uint32_t arm_sums[] = {
    0xb200f3e0, // 00: mov x0, #0x5555555555555555
    0xf2a24680, // 04: movk x0, #0x1234, lsl #16
    0xd3546c01, // 08: ubfx x1, x0, #20, #8
    0x12800042, // 0c: mov w2, #-3
    0x93407c43, // 10: sxtw x3, w2
    0x8b22c824, // 14: add x4, x1, w2, sxtw #2
    0x531c6c45, // 18: lsl w5, w2, #4
    0x92089c06, // 1c: and x6, x0, #0xff00ff00ff00ff00
    0x31000c5f, // 20: cmn w2, #3
    0x52000c47, // 24: eor w7, w2, #0xf
    0x1a9f17e8, // 28: cset w8, eq
    0x9a811429, // 2c: cinc x9, x1, eq
    0xf100903f, // 30: cmp x1, #0x24
    0x9a83302a, // 34: csel x10, x1, x3, lo
    0xda9fd3eb, // 38: csetm x11, gt
    0x9b017c2c, // 3c: mul x12, x1, x1
};

// Branches on registers, which leave the flags alone.
static const uint32_t arm_tests[] = {
    0x52800080, // 00: mov w0, #4
    0x7100141f, // 04: cmp w0, #5
    0x34000000, // 08: cbz w0, .
    0x37100000, // 0c: tbnz w0, #2, .
    0x36100000, // 10: tbz w0, #2, .
    0x54000003, // 14: b.lo .
    0x54000008, // 18: b.hi .
    0xb5000001, // 1c: cbnz x1, .
};

// Loads and stores.
static const uint32_t arm_indexing[] = {
    0xa9408400, // 00: ldp x0, x1, [x0, #8]
    0xb81fcc62, // 04: str w2, [x3, #-4]!
    0x788064a4, // 08: ldrsh x4, [x5], #6
    0xf8e68107, // 0c: swpal x6, x7, [x8]
    0xad010520, // 10: stp q0, q1, [x9, #32]
};

// A function whose last call never returns, and the function after it.
static const uint8_t x86_frames[] = {
    0x41, 0x54, // 00: push %r12
    0x53, // 02: push %rbx
    0x48, 0x83, 0xec, 0x18, // 03: sub $24, %rsp
    0xff, 0xd7, // 07: call *%rdi
    0x85, 0xc0, // 09: test %eax, %eax
    0x75, 0x08, // 0b: jne 1f
    0x48, 0x83, 0xc4, 0x18, // 0d: add $24, %rsp
    0x5b, // 11: pop %rbx
    0x41, 0x5c, // 12: pop %r12
    0xc3, // 14: ret
    0xff, 0xd6, // 15: 1: call *%rsi
    0x55, // 17: next: push %rbp
    0xff, 0xd7, // 18: call *%rdi
    0x5d, // 1a: pop %rbp
    0xc3, // 1b: ret
};

// The same.
static const uint32_t arm_frames[] = {
    0xd100c3ff, // 00: sub sp, sp, #48
    0xa901fbf3, // 04: stp x19, x30, [sp, #24]
    0xd63f0000, // 08: blr x0
    0x35000080, // 0c: cbnz w0, 1f
    0xa941fbf3, // 10: ldp x19, x30, [sp, #24]
    0x9100c3ff, // 14: add sp, sp, #48
    0xd65f03c0, // 18: ret
    0xd63f0020, // 1c: 1: blr x1
    0xf81f0ffe, // 20: next: str x30, [sp, #-16]!
    0xd63f0000, // 24: blr x0
    0xf84107fe, // 28: ldr x30, [sp], #16
    0xd65f03c0, // 2c: ret
};

// Returns the second word of its argument, by way of a stub.
static const uint8_t x86_getter[] = {
    0x55, // 00: push %rbp
    0x48, 0x89, 0xe5, // 01: mov %rsp, %rbp
    0x48, 0x89, 0x7d, 0xf8, // 04: mov %rdi, -8(%rbp)
    0x48, 0x8b, 0x7d, 0xf8, // 08: mov -8(%rbp), %rdi
    0xe8, 0x02, 0x00, 0x00, 0x00, // 0c: call stub
    0xc9, // 11: leave
    0xc3, // 12: ret
    0xff, 0x25, 0x05, 0x00, 0x00, 0x00, // 13: stub: jmp *slot(%rip)
    0x48, 0x8b, 0x47, 0x08, // 19: fetch: mov 8(%rdi), %rax
    0xc3, // 1d: ret
    0x19, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, // 1e: slot: .quad fetch
};

// The same.
static const uint32_t arm_getter[] = {
    0xa9be7bfd, // 00: stp x29, x30, [sp, #-32]!
    0xf9000fe0, // 04: str x0, [sp, #24]
    0xf9400fe0, // 08: ldr x0, [sp, #24]
    0x94000003, // 0c: bl stub
    0xa8c27bfd, // 10: ldp x29, x30, [sp], #32
    0xd65f03c0, // 14: ret
    0x90000010, // 18: stub: adrp x16, slot
    0xf9401a11, // 1c: ldr x17, [x16, :lo12:slot]
    0x9100c210, // 20: add x16, x16, :lo12:slot
    0xd61f0220, // 24: br x17
    0xf9400400, // 28: fetch: ldr x0, [x0, #8]
    0xd65f03c0, // 2c: ret
    0x00010028, 0x00000000, // 30: slot: .quad fetch
};

// Three instructions that switch stacks, and then some that do not.
static const uint8_t x86_stacks[] = {
    0x48, 0x8b, 0x27, // 00: mov (%rdi), %rsp
    0x48, 0x89, 0xf4, // 03: mov %rsi, %rsp
    0x48, 0x94, // 06: xchg %rax, %rsp
    0x48, 0x29, 0xc4, // 08: sub %rax, %rsp
    0x48, 0x89, 0xec, // 0b: mov %rbp, %rsp
    0x48, 0x8d, 0x65, 0xf0, // 0e: lea -16(%rbp), %rsp
    0xc9, // 12: leave
    0x54, // 13: push %rsp
};

// The same.
static const uint32_t arm_stacks[] = {
    0x9100001f, // 00: mov sp, x0
    0x9102c03f, // 04: add sp, x1, #176
    0x9100021f, // 08: mov sp, x16
    0xcb2263ff, // 0c: sub sp, sp, x2
    0x910003bf, // 10: mov sp, x29
    0xa8c17bfd, // 14: ldp x29, x30, [sp], #16
    0x910003e0, // 18: mov x0, sp
};

// clang-format on
